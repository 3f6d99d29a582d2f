"""A `KubeSchedulerConfiguration`, checked and with its defaults filled in."""

from msgspec import Struct

from skel.kube.identity import Object


class SchedulerConfig(Struct, frozen=True):
    document: Object
    """The file's content, for a real scheduler."""
