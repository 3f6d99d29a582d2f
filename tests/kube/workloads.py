"""Valid objects that use most of what the checks look at, and ways to change them."""

import copy

from tests.support import obj

GONE = object()
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def small_spec(**more):
    return {"containers": [{"name": "app", "image": "app:1"}], **more}


def rich_spec():
    def expressions(operator="In"):
        return [{"key": "disk", "operator": operator, "values": ["7"]}]

    def pod_term():
        return {"topologyKey": "zone", "labelSelector": {"matchExpressions": expressions()}}

    container = {
        "name": "app",
        "image": "app:1",
        "imagePullPolicy": "Always",
        "args": ["-v"],
        "ports": [{"name": "http", "containerPort": 80, "hostPort": 80, "protocol": "TCP"}],
        "env": [
            {"name": "MODE", "value": "fast"},
            {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "api", "key": "k"}}},
        ],
        "envFrom": [{"configMapRef": {"name": "settings"}}],
        "resources": {
            "requests": {"cpu": "500m", "nvidia.com/gpu": 1},
            "limits": {"cpu": 1, "nvidia.com/gpu": "1"},
        },
        "volumeMounts": [{"name": "scratch", "mountPath": "/tmp", "subPath": "a"}],
        "readinessProbe": {"httpGet": {"port": "http", "scheme": "HTTP"}},
    }
    by_name = {"key": "metadata.name", "operator": "In", "values": ["n1"]}
    node_term = {"matchExpressions": expressions("Gt"), "matchFields": [by_name]}
    return {
        "containers": [container],
        "initContainers": [{"name": "setup", "image": "app:1"}],
        "volumes": [
            {"name": "scratch", "emptyDir": {"sizeLimit": "1Gi"}},
            {"name": "keys", "secret": {"secretName": "api"}},
            {"name": "conf", "configMap": {"name": "settings"}},
            {"name": "data", "persistentVolumeClaim": {"claimName": "data"}},
            {"name": "host", "hostPath": {"path": "/var", "type": "Directory"}},
        ],
        "activeDeadlineSeconds": 60,
        "dnsPolicy": "Default",
        "hostname": "host",
        "serviceAccountName": "robot",
        "nodeSelector": {"example.com/pool": "a"},
        "schedulingGates": [{"name": "example.com/a"}],
        "tolerations": [
            {"key": "spot", "operator": "Equal", "value": "yes", "effect": "NoSchedule"},
            {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 5},
        ],
        "topologySpreadConstraints": [
            {"maxSkew": 1, "minDomains": 2, "whenUnsatisfiable": "DoNotSchedule", **pod_term()}
        ],
        "affinity": {
            "nodeAffinity": {
                REQUIRED: {"nodeSelectorTerms": [node_term]},
                PREFERRED: [{"weight": 1, "preference": {"matchExpressions": expressions()}}],
            },
            "podAntiAffinity": {
                REQUIRED: [pod_term()],
                PREFERRED: [{"weight": 1, "podAffinityTerm": pod_term()}],
            },
        },
    }


def workload(kind, name="web", pod_spec=None, meta=None, namespace="shop", **spec):
    """A valid object of a standard kind that makes pods."""
    pod_spec = pod_spec or small_spec()
    if kind == "Pod":
        return obj(kind, name, namespace, meta=meta, spec={**pod_spec, **spec})
    template = {"metadata": {"labels": {"app": "web"}}, "spec": pod_spec}
    if kind in ("Job", "CronJob"):
        template["spec"] = {"restartPolicy": "Never", **pod_spec}
    defaults = {
        "Job": {"template": template},
        "CronJob": {"schedule": "* * * * *", "jobTemplate": {"spec": {"template": template}}},
    }.get(kind, {"selector": {"matchLabels": {"app": "web"}}, "template": template})
    return obj(kind, name, namespace, meta=meta, spec=defaults | spec)


def changed(value, path, new):
    """A copy with `new` at the dotted `path`, or without that place if `new` is `GONE`."""
    steps = path.split(".") if isinstance(path, str) else path
    parent = result = copy.deepcopy(value)
    for step in steps[:-1]:
        parent = parent[int(step)] if isinstance(parent, list) else parent.setdefault(step, {})
    last = int(steps[-1]) if isinstance(parent, list) else steps[-1]
    if new is GONE:
        del parent[last]
    else:
        parent[last] = new
    return result


def places(value, at=()):
    items = value.items() if isinstance(value, dict) else ()
    for key, item in enumerate(value) if isinstance(value, list) else items:
        yield (*at, key), item
        yield from places(item, (*at, key))


def mutations(value):
    """Copies that differ at one place, mostly for the worse."""
    for path, old in places(value):
        if path[0] in ("apiVersion", "kind") or path == ("metadata", "namespace"):
            continue
        odd = {
            str: ["", "Not valid!", "a.b", "x" * 64, 7],
            int: [0, -1, 70000, 1.5, "2"],
            list: [[], old and isinstance(old, list) and [old[0], old[0]], "text"],
            dict: [{}, []],
        }
        for new in (GONE, None, *odd.get(type(old), ["true"])):
            yield path, new, changed(value, path, new)


def samples():
    claims = [
        {
            "metadata": {"name": "data"},
            "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": 1}}},
        }
    ]
    mounting = small_spec()
    mounting["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    meta = {"labels": {"example.com/team": "red"}, "annotations": {"Example.com/Note": "a b"}}
    rolling = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "10%", "maxUnavailable": 0}}
    selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["web"]}]}
    controlled = {**workload("ReplicaSet", replicas=2)["spec"], "selector": {"app": "web"}}
    return [
        workload("Pod", pod_spec=rich_spec(), meta=meta),
        workload("Deployment", replicas=2, minReadySeconds=1, strategy=rolling),
        workload("ReplicaSet", replicas=2, selector=selector),
        workload("StatefulSet", pod_spec=mounting, replicas=2, volumeClaimTemplates=claims),
        workload("DaemonSet", minReadySeconds=1, revisionHistoryLimit=1),
        workload("Job", completions=2, parallelism=1, completionMode="Indexed", backoffLimit=1),
        workload("CronJob", timeZone="Europe/Paris", startingDeadlineSeconds=9),
        obj("Service", "web", spec={"type": "ClusterIP", "ports": [{"port": 80}]}),
        obj("ConfigMap", "settings", data={"a": "b"}),
        obj("Node", "n1", None, status={"allocatable": {"cpu": "8"}}),
        obj("ReplicationController", "web", spec=controlled),
        obj("Role", "system:reader", api_version="rbac.authorization.k8s.io/v1"),
    ]
