"""Takes out of an object what only its own cluster could have put there."""

import copy
from base64 import b64decode

from skel.kube.fields import map_at
from skel.kube.identity import Object, identity_of
from skel.kube.job_uid import forget_job_uid
from skel.kube.metadata import SERVER_SET_FIELDS

_SERVER_ANNOTATIONS = (
    "deployment.kubernetes.io/revision",
    "kubectl.kubernetes.io/last-applied-configuration",
)
_SERVER_FINALIZERS = ("batch.kubernetes.io/job-tracking", "foregroundDeletion", "orphan")
_SHORTEST_TELLING_VALUE = 8


def portable(obj: Object) -> Object:
    """A copy that another server would accept. Of all status, only a node's size stays."""
    identity = identity_of(obj)
    result = copy.deepcopy({key: value for key, value in obj.items() if key != "status"})
    meta = map_at(result, "metadata")
    for field in SERVER_SET_FIELDS:
        meta.pop(field, None)
    _remove(meta, "annotations", _SERVER_ANNOTATIONS)
    _remove(meta, "finalizers", _SERVER_FINALIZERS)
    if identity.gvk == "v1.Node":
        status = map_at(obj, "status")
        result["status"] = {
            key: status[key] for key in ("capacity", "allocatable") if key in status
        }
    elif identity.gvk == "batch/v1.Job":
        forget_job_uid(result)
    return result


def blank_secret(secret: Object) -> None:
    """Empty the values and keep the keys. Tools copy values into annotations, so those go too."""
    data = map_at(secret, "data")
    encoded = [value for value in data.values() if isinstance(value, str)]
    plain = [b64decode(value).decode(errors="replace") for value in encoded]
    telling = [value for value in encoded + plain if len(value) >= _SHORTEST_TELLING_VALUE]
    copies = tuple(
        key
        for key, text in map_at(secret, "metadata", "annotations").items()
        if any(value in text for value in telling) or '"kind":"Secret"' in text.replace(" ", "")
    )
    _remove(map_at(secret, "metadata"), "annotations", copies)
    data.update(dict.fromkeys(data, ""))


def _remove(meta: Object, field: str, unwanted: tuple[str, ...]) -> None:
    held = meta.get(field)
    if isinstance(held, dict):
        meta[field] = {key: value for key, value in held.items() if key not in unwanted}
    elif isinstance(held, list):
        meta[field] = [each for each in held if each not in unwanted]
    if not meta.get(field):
        meta.pop(field, None)
