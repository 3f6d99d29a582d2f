"""Where each kind keeps its pod templates."""

from collections.abc import Iterator, Mapping
from typing import Any

from skel.kube.identity import Object, normal_gvk

Pointer = tuple[str, ...]
"""The steps of a JSON pointer. `*` is every element of a list."""

TemplatePaths = Mapping[str, tuple[Pointer, ...]]
"""The pointers to each kind's templates, by GVK."""

Location = tuple[str | int, ...]

STANDARD_TEMPLATES: TemplatePaths = {
    "apps/v1.DaemonSet": (("spec", "template"),),
    "apps/v1.Deployment": (("spec", "template"),),
    "apps/v1.ReplicaSet": (("spec", "template"),),
    "apps/v1.StatefulSet": (("spec", "template"),),
    "batch/v1.CronJob": (("spec", "jobTemplate", "spec", "template"),),
    "batch/v1.Job": (("spec", "template"),),
    "v1.Pod": ((),),
}

CONTAINER_LISTS = ("containers", "initContainers", "ephemeralContainers")


def parse_pointer(pointer: str) -> Pointer:
    steps = pointer.removeprefix("/").split("/") if pointer else []
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in steps)


def template_paths(config: object) -> TemplatePaths:
    """The built-in table, plus the paths that a trace's or tracer's config gives other kinds."""
    paths: dict[str, tuple[Pointer, ...]] = {}
    tracked = config.get("trackedObjects") if isinstance(config, dict) else None
    for gvk, settings in tracked.items() if isinstance(tracked, dict) else ():
        if not isinstance(gvk, str) or not isinstance(settings, dict):
            continue
        given = settings.get("podSpecTemplatePaths") or [settings.get("podSpecTemplatePath")]
        if isinstance(given, list | tuple):
            pointers = (parse_pointer(pointer) for pointer in given if isinstance(pointer, str))
            paths[normal_gvk(gvk)] = tuple(dict.fromkeys(pointers))
    return {**paths, **STANDARD_TEMPLATES}


def templates_of(
    obj: Object, paths: TemplatePaths = STANDARD_TEMPLATES
) -> Iterator[tuple[Location, Object]]:
    """Each pod template that the object has, with its location. A Pod is its own."""
    for pointer in paths.get(f"{obj.get('apiVersion')}.{obj.get('kind')}", ()):
        yield from _follow(obj, pointer, ())


def _follow(node: Any, pointer: Pointer, at: Location) -> Iterator[tuple[Location, Object]]:
    if not pointer:
        if isinstance(node, dict):
            yield at, node
        return
    step, rest = pointer[0], pointer[1:]
    if isinstance(node, dict) and step in node:
        yield from _follow(node[step], rest, (*at, step))
    elif isinstance(node, list):
        for index, element in enumerate(node):
            if step in ("*", str(index)):
                yield from _follow(element, rest, (*at, index))
