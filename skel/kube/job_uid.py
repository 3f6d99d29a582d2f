"""The API server makes a Job's selector from its uid, and refuses one made from another's."""

from skel.kube.fields import map_at
from skel.kube.identity import Object

_UID_LABELS = ("batch.kubernetes.io/controller-uid", "controller-uid")


def forget_job_uid(job: Object) -> None:
    """Take the selector and labels that a server generated out of a Job."""
    spec = map_at(job, "spec")
    if spec.get("manualSelector"):
        return
    if not map_at(spec, "selector", "matchLabels").keys().isdisjoint(_UID_LABELS):
        del spec["selector"]
    for meta in (map_at(job, "metadata"), map_at(spec, "template", "metadata")):
        labels = map_at(meta, "labels")
        for label in labels.keys() & _UID_LABELS:
            del labels[label]
            if not labels:
                del meta["labels"]
