"""A bare pod has no recorded run time, and is never deleted.

It holds its resources until the replay ends. SimKube's tracer records no run time for a pod whose
owner it does not track, so a pod whose owner is not in the trace counts as bare here. A pod that
was recorded as still running is left alone. `skel replay --default-run-time` gives a run time to
the pods that do not restart.
"""

from skel.kube.identity import Identity
from skel.lint.places import Spot
from skel.lint.trace_rule import Seen, TraceRule


class Check(TraceRule):
    code = "W0203"
    kinds = ("v1.Pod",)

    def start(self) -> None:
        self.pods: dict[Identity, Spot] = {}

    def applied(self, seen: Seen) -> None:
        self.pods.setdefault(seen.spot.identity, seen.spot)

    def deleted(self, spot: Spot) -> None:
        self.pods.pop(spot.identity, None)

    def finish(self) -> None:
        for lifecycle in self.facts.lifecycles:
            if any(run.start is not None for run in lifecycle.runs):
                self.pods.pop(lifecycle.owner, None)
        for spot, owners in self.facts.owned:
            if spot.identity in self.pods and self.facts.present_owner(spot.identity, owners):
                del self.pods[spot.identity]
        for spot in self.pods.values():
            self.report(spot, "has no recorded run time and is never deleted")
