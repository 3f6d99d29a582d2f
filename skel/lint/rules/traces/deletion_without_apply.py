"""An event deletes an object that does not exist at that time.

A replay ignores the deletion. It may be meant for a Node that comes from a node file. Otherwise it
is often a sign that the object was renamed, and is now never deleted.
"""

from skel.kube.identity import Identity
from skel.lint.finding import Scope, TraceFix
from skel.lint.places import Spot
from skel.lint.rule import Remedy
from skel.lint.trace_rule import TraceRule

_STATEMENTS = ("delete({objects} && @deleted);",)


class Check(TraceRule):
    code = "W0112"
    remedy = Remedy("drops the deletion, unless it is a Node's")

    def start(self) -> None:
        self.idle: list[Spot] = []
        self.effective: set[tuple[Identity, int]] = set()

    def deleted(self, spot: Spot) -> None:
        if spot.identity in self.facts.live:
            self.effective.add((self.facts.first_applied[spot.identity].identity, spot.ts))
        else:
            self.idle.append(spot)

    def finish(self) -> None:
        for spot in self.idle:
            first = self.facts.first_applied.get(spot.identity)
            if first is None:
                message = "is deleted, but was never applied"
            elif first.event > spot.event:
                message = "is deleted before it is first applied"
            else:
                message = "is deleted a second time"
            # A script cannot tell two deletions in one second apart, and must leave some event.
            separable = (spot.identity, spot.ts) not in self.effective and self.facts.first_applied
            fix = TraceFix(_STATEMENTS, Scope.MOMENT if first else Scope.OBJECT)
            self.report(
                spot, message, fix=fix if separable and spot.identity.kind != "Node" else None
            )
