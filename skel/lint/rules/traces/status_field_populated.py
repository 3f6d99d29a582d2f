"""An applied object has a `status`.

Controllers write the status, so a replay drops it, and it only makes the file larger. A Node is
left alone: its status holds its capacity. The one field that `skel replay` reads is a bound Pod's
`startTime`, which orders the victims of a preemption.
"""

from skel.lint.finding import Scope, TraceFix
from skel.lint.rule import Remedy
from skel.lint.trace_rule import Seen, TraceRule

_FIX = TraceFix(("remove({objects}, status);",), Scope.KIND)


class Check(TraceRule):
    code = "W0000"
    remedy = Remedy("removes the status", safe=True)

    def applied(self, seen: Seen) -> None:
        if getattr(seen.obj, "status", None) and seen.gvk != "v1.Node":
            self.report(seen.spot, "has a status, which a replay drops", None, ("status",), _FIX)
