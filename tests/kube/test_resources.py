import pytest

from skel.kube.resources import node_allocatable, pod_requests


def asking(cpu, part="requests", **more):
    return {"resources": {part: {"cpu": cpu}}, **more}


SIDECAR = asking(1, restartPolicy="Always")


@pytest.mark.parametrize(
    ("spec", "millicores"),
    [
        ({"containers": [asking(1), asking("500m", "limits")]}, 1500),
        ({"containers": [asking("499.5m"), asking("500.5m")]}, 1001),
        ({"containers": [asking(1)], "initContainers": [asking(3), SIDECAR]}, 3000),
        ({"containers": [asking(1)], "initContainers": [SIDECAR, asking(3)]}, 4000),
        ({"containers": [asking(1)], "overhead": {"cpu": "0.25"}}, 1250),
        ({"containers": [asking(1)], **asking(2)}, 2000),
        ({"containers": [asking(1)], **asking(2, "limits")}, 1000),
        ({"containers": [{}], **asking(2, "limits")}, 2000),
        ({"containers": [asking("lots"), None, asking(1)]}, 1000),
    ],
)
def test_a_pods_effective_request(spec, millicores):
    assert pod_requests(spec) == {"cpu": millicores}


def test_only_an_absent_request_is_assumed():
    assert pod_requests({"containers": [{}, asking(0)]}, missing={"cpu": 100}) == {"cpu": 100}


def test_capacity_stands_in_for_allocatable():
    assert node_allocatable({"status": {"capacity": {"memory": "1.5Ki"}}}) == {"memory": 1536}
