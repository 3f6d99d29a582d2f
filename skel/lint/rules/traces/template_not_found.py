"""An object of a custom kind has no pod template where the trace's config says.

It makes no pods in skel's replay. The kind's `podSpecTemplatePaths` are probably wrong.
"""

from skel.kube.problem import shown
from skel.kube.templates import STANDARD_TEMPLATES, templates_of
from skel.lint.trace_rule import Seen, TraceRule


class Check(TraceRule):
    code = "W0207"

    def applied(self, seen: Seen) -> None:
        if seen.plain is None or seen.gvk in STANDARD_TEMPLATES:
            return
        known = self.facts.trace.template_paths
        pointers = known.get(seen.gvk)
        if pointers and not any("spec" in each for _, each in templates_of(seen.plain, known)):
            paths = ", ".join(shown("/" + "/".join(pointer)) for pointer in pointers)
            self.report(seen.spot, f"has no pod template at {paths}")
