"""A pod still has a scheduling gate when it is deleted, or when the trace ends.

The scheduler never tries it. That may be the point of the trace. A gate in a workload's template
counts too, since nothing in a replay takes it off the pods.
"""

from skel.kube.identity import Identity
from skel.kube.problem import shown
from skel.kube.templates import Location
from skel.lint.finding import Scope, TraceFix
from skel.lint.places import Spot
from skel.lint.rule import Remedy
from skel.lint.trace_rule import Seen, TraceRule

_STATEMENTS = ("remove({objects}, @podspec.schedulingGates);",)


class Check(TraceRule):
    code = "W0204"
    remedy = Remedy("removes the gates from the pod's last apply, or from the template")

    def start(self) -> None:
        self.gated: dict[Identity, tuple[Spot, Location, str]] = {}

    def applied(self, seen: Seen) -> None:
        if self.gated:
            self.gated.pop(seen.spot.identity, None)
        for at, template in seen.templates:
            if gates := template.spec.schedulingGates:
                names = ", ".join(shown(gate.name or "") for gate in gates)
                message = f"keeps the gate{'s' * (len(gates) > 1)} {names}, and is never scheduled"
                self.gated[seen.spot.identity] = (
                    seen.spot,
                    (*at, "spec", "schedulingGates"),
                    message,
                )

    def deleted(self, spot: Spot) -> None:
        if spot.identity in self.gated:
            self._report(*self.gated.pop(spot.identity))

    def finish(self) -> None:
        for found in self.gated.values():
            self._report(*found)

    def _report(self, spot: Spot, path: Location, message: str) -> None:
        # A pod's earlier applies stay gated, as only then may they narrow its choice of nodes.
        scope = Scope.MOMENT if spot.identity.gvk == "v1.Pod" else Scope.OBJECT
        self.report(spot, message, None, path, TraceFix(_STATEMENTS, scope))
