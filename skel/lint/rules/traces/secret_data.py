"""A Secret in the trace holds data.

Whoever can read the file can read the secret: base64 hides nothing. A replay needs the Secret and
its keys, but never the values. The copy that `kubectl apply` keeps in an annotation counts too,
and so does a deletion that holds the whole object. skel never prints the values.
"""

from skel.lint.finding import Scope, TraceFix
from skel.lint.fix_script import DROP_LAST_APPLIED, LAST_APPLIED
from skel.lint.rule import Remedy
from skel.lint.trace_rule import Seen, TraceRule


class Check(TraceRule):
    code = "W0400"
    remedy = Remedy("empties the values, and removes kubectl's copy")
    kinds = ("v1.Secret",)

    def applied(self, seen: Seen) -> None:
        for field in ("data", "stringData"):
            if any(getattr(seen.obj, field).values()):
                fix = TraceFix((f'modify({{objects}}, {field}.* = "");',), Scope.KIND)
                self.report(seen.spot, f"holds secret values in `{field}`", None, (field,), fix)
        copy = seen.obj.metadata.annotations.get(LAST_APPLIED, "")
        if '"data"' in copy or '"stringData"' in copy:
            path = ("metadata", "annotations", LAST_APPLIED)
            fix = TraceFix((DROP_LAST_APPLIED,), Scope.KIND)
            self.report(seen.spot, "holds secret values in kubectl's annotation", None, path, fix)

    deleted_whole = applied
