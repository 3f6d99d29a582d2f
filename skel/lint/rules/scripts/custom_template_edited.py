"""A statement edits the pod template of a custom kind that has recorded run times.

SimKube finds a custom kind's run times by a hash of the pod's spec, so the edited pods lose them
and never finish there. skel's own replay is not affected. The rule needs the trace: give it with
`--against`.
"""

from skel.lint.script_rule import ScriptRule


class Check(ScriptRule):
    code = "W0505"

    def check(self) -> None:
        for span, owner in self.facts.trial.template_edits.items() if self.facts.trial else ():
            message = f"this edits the pod template of {owner}, which has lifecycles"
            self.report_text(span, message, "in SimKube, its pods will lose their run times")
