"""Reads the state of an object that a server holds."""

from skel.kube.fields import maps_at, text_at
from skel.kube.identity import Object


def condition(obj: Object, name: str) -> Object:
    return next((c for c in maps_at(obj, "status", "conditions") if c.get("type") == name), {})


def is_over(pod: Object) -> bool:
    return text_at(pod, "status", "phase") in ("Succeeded", "Failed")


def is_leaving(obj: Object) -> bool:
    return "deletionTimestamp" in obj["metadata"]
