"""An object's owner is in the trace as well.

The owner makes the object again, so its pods run twice: a Deployment beside its ReplicaSet, say.
It does not matter which comes first. If either is of a standard kind that makes nothing, as with a
Secret that a Job owns or a Pod that a Node owns, there is only a warning and no fix. The same goes
for objects that own each other. `std/drop-owned` drops all owned objects.
"""

from skel.diagnostics import Severity
from skel.kube.identity import Identity
from skel.lint.finding import Scope, TraceFix
from skel.lint.rule import Remedy
from skel.lint.trace_rule import TraceRule, can_make

_STATEMENTS = ("delete({objects} && @owned && {named:metadata.ownerReferences[*].kind});",)
_PATH = ("metadata", "ownerReferences")
_LONGEST_CHAIN = 16


class Check(TraceRule):
    code = "E0200"
    remedy = Remedy("drops the owned object, and the events that held nothing else")

    def finish(self) -> None:
        facts = self.facts
        found = ((spot, facts.present_owner(spot.identity, owners)) for spot, owners in facts.owned)
        owned = [(spot, owner) for spot, owner in found if owner]
        circular = _in_circles({spot.identity: owner for spot, owner in owned})
        scope = Scope.OBJECT if circular else Scope.KIND
        for spot, owner in owned:
            message = f"its owner, {owner}, is in the trace too"
            runs = spot.identity.gvk == "v1.Pod" or can_make(spot.identity)
            if runs and can_make(owner) and spot.identity not in circular:
                fix = TraceFix(_STATEMENTS, scope, owner.kind)
                self.report(spot, f"{message}, so it would run twice", None, _PATH, fix)
            else:
                self.report(spot, message, None, _PATH, severity=Severity.WARNING)


def _in_circles(owner_of: dict[Identity, Identity]) -> set[Identity]:
    circular = set()
    for start in set(owner_of.values()):
        above = start
        for _ in range(_LONGEST_CHAIN):
            above = owner_of.get(above, above)
            if above == start and start in owner_of:
                circular.add(start)
    return circular
