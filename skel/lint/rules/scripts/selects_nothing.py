"""A statement selects no object of the trace given with `--against`.

The script is run on the trace, and nothing is written. A `use` counts as one statement. If the
run stops with an error, that is reported here as an error.
"""

from skel.diagnostics import Severity
from skel.lint.script_rule import ScriptRule


class Check(ScriptRule):
    code = "W0507"

    def check(self) -> None:
        trace, trial = self.facts.against, self.facts.trial
        for param in self.facts.lacking if trace else ():
            message = f"the script was not run on the trace, as `${param.name}` has no value"
            self.report_text(param.span, message, f"add `--set {param.name}=VALUE`")
        if trial and trial.error:
            self.report_error(trial.error, Severity.ERROR)
        elif trial and trace:
            for span in trial.idle:
                self.report_text(span, f"this statement selects nothing in {trace.name}")
