"""What many tests share: the installed command, the real data, and small objects and traces."""

import os
import subprocess
import sys
from pathlib import Path

import msgpack
import pytest

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples"
SKEL = str(Path(sys.executable).with_name("skel"))
DATA = Path(os.environ.get("SKEL_TEST_DATA", ROOT.parent / "shared" / "data"))
START = 1_750_000_000


def unavailable(reason):
    """Skip a test that needs something absent. CI provides everything, so there it fails."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def real_data(name):
    """The path of a third-party file or folder, which the repository does not hold."""
    if not (DATA / name).exists():
        unavailable(f"needs the third-party data {name}; set SKEL_TEST_DATA to its folder")
    return DATA / name


def run_skel(*arguments, check=None, text=True, **options):
    """Run the installed command. `check` is the exit code that it must give."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("timeout", 300)
    done = subprocess.run([SKEL, *map(str, arguments)], capture_output=True, text=text, **options)
    assert check is None or done.returncode == check, done.stderr
    return done


def obj(kind, name, namespace="shop", api_version=None, meta=None, **fields):
    groups = {"Job": "batch/v1", "CronJob": "batch/v1"}
    groups |= dict.fromkeys(["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"], "apps/v1")
    metadata = {"name": name, **({"namespace": namespace} if namespace else {}), **(meta or {})}
    api_version = api_version or groups.get(kind, "v1")
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def event(seconds, applied=(), deleted=()):
    return {"ts": START + seconds, "applied_objs": list(applied), "deleted_objs": list(deleted)}


def trace_of(*events, **parts):
    """A version 2 trace as plain values, with every applied object in its index."""
    index = {}
    for item in (item for each in events for item in each["applied_objs"]):
        meta = item["metadata"]
        key = "/".join(meta[part] for part in ("namespace", "name") if part in meta)
        index.setdefault(f"{item['apiVersion']}.{item['kind']}", {})[key] = 0
    whole = {"version": 2, "config": {"trackedObjects": {}}, "events": list(events)}
    return {**whole, "index": index, "pod_lifecycles": {}, **parts}


def save_trace(path, trace):
    path.write_bytes(msgpack.packb(trace))
    return path


def load_trace(path):
    """A msgpack trace as plain values, read without skel."""

    def as_map(pairs):
        return {tuple(key) if isinstance(key, list) else key: value for key, value in pairs}

    data = path if isinstance(path, bytes) else Path(path).read_bytes()
    return msgpack.unpackb(data, strict_map_key=False, object_pairs_hook=as_map)
