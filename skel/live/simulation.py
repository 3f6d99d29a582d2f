"""SimKube's Simulation object, with skctl's defaults."""

import os
import re
from typing import Any
from urllib.parse import quote

from msgspec import Struct

from skel.diagnostics import UsageError
from skel.kube.identity import Object

API_VERSION, KIND = "simkube.io/v1", "Simulation"

_NAME = re.compile(r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?")
_UNITS = ((3600, "h"), (60, "m"), (1, "s"))  # SimKube has no `d`


class Simulation(Struct, frozen=True, kw_only=True):
    """`trace_path` is the URL at which the driver reads the trace. `duration` is in seconds."""

    name: str
    trace_path: str = "file:///data/trace"
    speed: float = 1.0
    duration: int | None = None
    repetitions: int = 1
    reschedule_interrupted_bare_pods: bool = False
    driver_image: str = "quay.io/appliedcomputing/sk-driver:v2.7.0"
    driver_namespace: str = "simkube"
    driver_port: int = 8888

    def __post_init__(self) -> None:
        for flag, value in (("--name", self.name), ("--driver-namespace", self.driver_namespace)):
            if not _NAME.fullmatch(value):
                hint = "use up to 63 lower-case letters, digits and hyphens"
                raise UsageError(f"{flag}: `{value}` is not a valid name", hint=hint)
        if not 1 <= self.repetitions < 2**31:
            raise UsageError("--repetitions must be 1 or more, and fit in 32 bits")
        if not 1 <= self.driver_port <= 65535:
            raise UsageError("--driver-port must be from 1 to 65535")
        if not re.fullmatch(r"\S+", self.driver_image):
            raise UsageError(f"--driver-image: `{self.driver_image}` is not the name of an image")

    def manifest(self) -> Object:
        spec: dict[str, Any] = {
            "driver": {
                "image": self.driver_image,
                "namespace": self.driver_namespace,
                "port": self.driver_port,
                "tracePath": self.trace_path,
            },
            "lifecycleParams": {},
            "speed": self.speed,
            "repetitions": self.repetitions,
            "rescheduleInterruptedBarePods": self.reschedule_interrupted_bare_pods,
        }
        if self.duration is not None:
            size, unit = next(each for each in _UNITS if self.duration % each[0] == 0)
            spec["duration"] = f"{self.duration // size}{unit}"
        return {
            "apiVersion": API_VERSION,
            "kind": KIND,
            "metadata": {"name": self.name},
            "spec": spec,
        }


def name_for_trace(location: str) -> str:
    """A valid name from the file's. SimKube makes longer names from it, so it is kept short."""
    stem = location.replace("\\", "/").rpartition("/")[2].lstrip(".").partition(".")[0]
    return re.sub("[^a-z0-9]+", "-", stem.lower())[:40].strip("-") or "skel"


def trace_url(location: str) -> str:
    """The driver takes only URLs."""
    if location.strip() in ("", "-"):
        raise UsageError("--trace-path must be a path or a URL")
    return location if "://" in location else f"file://{quote(os.path.abspath(location))}"
