import json

import pytest
import yaml

from skel.diagnostics import OutputError
from tests.edit.written import read_objects
from tests.interop.test_fleet import snapshot_text
from tests.support import START, event, obj, save_trace, trace_of

NODE = obj("Node", "n", None, status={"allocatable": {"cpu": "4"}})
SPACE = obj("Namespace", "shop", None)
POD, GONE = obj("Pod", "a", "lab", spec={"v": "on"}), obj("Pod", "gone")


@pytest.fixture
def trace(tmp_path):
    served = obj("Pod", "a", "lab", meta={"uid": "1", "resourceVersion": "2"}, spec={"v": "on"})
    system = obj("PriorityClass", "system-node-critical", None, "scheduling.k8s.io/v1")
    events = event(0, [NODE, GONE, SPACE]), event(10, [served], [GONE])
    return save_trace(tmp_path / "t", trace_of(*events, event(20, [obj("Job", "j"), system])))


@pytest.mark.parametrize(
    ("at", "alive"), [(-1, []), (9, [SPACE, NODE, GONE]), (10, [SPACE, NODE, POD])]
)
def test_kubectl_gets_what_was_alive_with_namespaces_first(trace, at, alive):
    assert list(yaml.safe_load_all(snapshot_text(trace, "yaml", START + at)[0])) == alive
    assert json.loads(snapshot_text(trace, "json", START + at)[0])["items"] == alive


def test_the_simulator_gets_its_lists_and_the_namespaces_that_they_need(trace, tmp_path):
    text, warnings = snapshot_text(trace, "simulator")
    lab = obj("Namespace", "lab", None)
    assert json.loads(text) == {
        "pods": [POD],
        "nodes": [NODE],
        "namespaces": [SPACE, lab],
        **{key: [] for key in ("pvs", "pvcs", "storageClasses", "priorityClasses")},
        "schedulerConfig": {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
        },
    }
    assert warnings == ["left out what the simulator does not import: 1 Job"]
    (tmp_path / "export").write_text(text)
    assert read_objects([tmp_path / "export"]) == [SPACE, lab, NODE, POD]


def test_odd_objects(tmp_path):
    odd = {**trace_of(), "events": [event(0, [{"metadata": None}]), event(1, [POD | {"x": b"1"}])]}
    path = save_trace(tmp_path / "t", odd)
    assert snapshot_text(path, "yaml", START) == (
        "",
        ["left out 1 object with no apiVersion, kind or name"],
    )
    with pytest.raises(OutputError, match="Pod lab/a holds binary data"):
        snapshot_text(path, "yaml")


def test_a_job_loses_the_selector_that_its_server_made(tmp_path):
    made = {"batch.kubernetes.io/controller-uid": "1"}
    template = {"metadata": {"labels": made | {"app": "a"}}}
    spec = {"selector": {"matchLabels": made}, "template": template}
    own = obj("Job", "own", spec=spec | {"manualSelector": True})
    jobs = [obj("Job", "j", meta={"labels": made}, spec=spec), own]
    text, _ = snapshot_text(save_trace(tmp_path / "t", trace_of(event(0, jobs))), "json")
    bare = obj("Job", "j", spec={"template": {"metadata": {"labels": {"app": "a"}}}})
    assert json.loads(text)["items"] == [bare, own]
