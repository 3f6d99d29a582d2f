"""The top-level keys of a trace that no version defines, which every command carries along."""

from typing import Any

from skel.trace.reader import Trace
from skel.trace.tables import index_section


def extra_sections(trace: Trace) -> dict[Any, Any]:
    known = ("version", "config", "events", index_section(trace.version), "pod_lifecycles")
    names: list[Any] = [section.name for section in trace.frames.sections]
    return {
        name if isinstance(name, str | int) else repr(name): trace.section(name)
        for name in names
        if name not in known
    }
