"""A pod's `priority` or `priorityClassName` has no PriorityClass to match at that time.

The API server refuses a pod whose class does not exist, or whose priority differs from its class's
value. With no class named, the priority must be 0 or that of the class marked `globalDefault`. The
`system-*` classes are always there. If your classes come with the node files, ignore this rule.
"""

from skel.kube.problem import shown
from skel.kube.templates import Location
from skel.lint.finding import Scope, TraceFix
from skel.lint.fix_script import for_template, lasting_scope
from skel.lint.places import Spot
from skel.lint.rule import Remedy
from skel.lint.trace_rule import Seen, TraceRule
from skel.trace.raw import RawEvent

_FIELDS = ("preemptionPolicy", "priority", "priorityClassName")
_CLASS = "scheduling.k8s.io/v1.PriorityClass"


class Check(TraceRule):
    code = "E0310"
    remedy = Remedy("removes the priority, and the name of a class that is missing")

    def start(self) -> None:
        self.values: dict[str, int] = {}
        self.default = ""
        self.waiting: list[tuple[Seen, Location, str, int | None]] = []

    def event(self, number: int, event: RawEvent) -> None:
        # A class may follow its pod within the same second.
        if self.waiting and self.waiting[0][0].spot.ts != event.ts:
            self.finish()

    def applied(self, seen: Seen) -> None:
        if seen.gvk == _CLASS:
            self.values[seen.spot.identity.name] = seen.obj.value or 0
            if seen.obj.globalDefault:
                self.default = seen.spot.identity.name
        for at, template in seen.templates:
            name, priority = template.spec.priorityClassName or "", template.spec.priority
            if (name or priority) and self._fault(name, priority):
                light = Seen(seen.spot, seen.gvk, None, [(at, None)], (), (), None)
                self.waiting.append((light, (*at, "spec"), name, priority))

    def deleted(self, spot: Spot) -> None:
        if spot.identity.gvk == _CLASS:
            self.finish()
            self.values.pop(spot.identity.name, None)

    def finish(self) -> None:
        for seen, at, name, priority in self.waiting:
            if message := self._fault(name, priority):
                field = "priorityClassName" if name and name not in self.values else "priority"
                test = "{named:$pod.priorityClassName}" if name else f"$pod.priority == {priority}"
                removed = ["priority"] if field == "priority" else _FIELDS
                statements = [
                    f"remove({{objects}} && $pod := PODSPEC && {test}, $pod.{each});"
                    for each in removed
                ]
                scope = lasting_scope(seen.spot.identity.kind, Scope.MOMENT)
                fix = TraceFix(for_template(seen, at, statements), scope, name)
                self.report(seen.spot, message, None, (*at, field), fix)
        self.waiting.clear()

    def _fault(self, name: str, priority: int | None) -> str | None:
        value = self.values.get(name or self.default)
        if name.startswith("system-") or (value is not None and priority in (None, value)):
            return None
        if not name:
            return f"has priority {priority}, but names no PriorityClass with that value"
        if value is None:
            return f"needs the PriorityClass {shown(name)}, which does not exist at that time"
        return f"has priority {priority}, but its class {shown(name)} has the value {value}"
