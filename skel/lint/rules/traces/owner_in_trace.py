"""An object's owner is in the trace as well.

The owner makes the object again, so its pods run twice: a Deployment beside its ReplicaSet, say.
It does not matter which comes first. A standard kind that makes no pods, such as a Secret, gets
only a warning and no fix, since its pods may need it. `std/drop-owned` drops all owned objects.
"""

from skel.diagnostics import Severity
from skel.kube.schema import schema
from skel.kube.templates import STANDARD_TEMPLATES
from skel.lint.finding import Scope, TraceFix
from skel.lint.rule import Remedy
from skel.lint.trace_rule import TraceRule

_FIX = TraceFix(("delete({objects} && @owned);",), Scope.KIND)
_PATH = ("metadata", "ownerReferences")


class Check(TraceRule):
    code = "E0200"
    remedy = Remedy("drops the owned object")

    def finish(self) -> None:
        for spot, owners in self.facts.owned:
            if not (owner := self.facts.present_owner(spot.identity, owners)):
                continue
            message = f"its owner, {owner}, is in the trace too"
            if spot.identity.gvk in STANDARD_TEMPLATES or spot.identity.gvk not in schema().kinds:
                self.report(spot, f"{message}, so it would run twice", None, _PATH, _FIX)
            else:
                self.report(spot, message, None, _PATH, severity=Severity.WARNING)
