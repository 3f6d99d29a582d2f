"""The yardstick: what one writes without skel. Load the trace, loop over it, save it.

python tests/benchmarks/baseline.py owners|status|sanitize IN OUT
"""

import sys

import msgpack


def without_owners(obj):
    if obj["kind"] == "Pod" and "ownerReferences" in obj["metadata"]:
        del obj["metadata"]["ownerReferences"]


def without_status(obj):
    if "status" in obj:
        del obj["status"]


def sanitized(obj):
    without_status(obj)
    if "template" not in obj.get("spec", ()):
        return
    spec = obj["spec"]["template"]["spec"]
    for field in ("serviceAccountName", "serviceAccount"):
        spec.pop(field, None)
    volumes = spec.get("volumes", [])
    lost = [volume["name"] for volume in volumes if volume.keys() & {"configMap", "secret"}]
    volumes[:] = [volume for volume in volumes if volume["name"] not in lost]
    for container in spec["containers"]:
        mounts, env, sources = (
            container.get(key, []) for key in ("volumeMounts", "env", "envFrom")
        )
        mounts[:] = [mount for mount in mounts if mount["name"] not in lost]
        sources[:] = [each for each in sources if not each.keys() & {"configMapRef", "secretRef"}]
        env[:] = [
            each
            for each in env
            if not each.get("valueFrom", {}).keys() & {"configMapKeyRef", "secretKeyRef"}
        ]


EDITS = {"owners": without_owners, "status": without_status, "sanitize": sanitized}


def rewrite(name, source, target):
    with open(source, "rb") as file:
        trace = msgpack.unpackb(file.read(), strict_map_key=False)
    for event in trace["events"]:
        for side in ("applied_objs", "deleted_objs"):
            for obj in event[side]:
                EDITS[name](obj)
    with open(target, "wb") as file:
        file.write(msgpack.packb(trace))


if __name__ == "__main__":
    rewrite(*sys.argv[1:])
