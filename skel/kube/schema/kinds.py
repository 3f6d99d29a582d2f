"""Tells a misspelt standard kind from a custom one."""

import re
from functools import lru_cache

from skel.diagnostics import nearest
from skel.kube.identity import group_of
from skel.kube.schema import schema


def is_standard_api(api_version: str) -> bool:
    """Whether no kind but those of the schema can have this `apiVersion`."""
    # The group of a custom resource must hold a dot, so any other is Kubernetes' own.
    return "." not in group_of(api_version) and not re.search("alpha|beta", api_version)


@lru_cache(maxsize=256)
def nearest_kind(gvk: str) -> str | None:
    """The standard GVK with the same kind, or else one that is spelt nearly the same."""
    kinds = schema().kinds
    last = re.split(r"[./]", gvk)[-1].lower()
    alike = [each for each in kinds if each.rpartition(".")[2].lower() in (last, last[:-1])]
    return alike[-1] if alike else nearest(gvk, kinds)
