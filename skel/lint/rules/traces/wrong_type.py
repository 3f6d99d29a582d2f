"""A field holds the wrong type of value.

The API server refuses the object. If the field is one of the object's own labels or annotations,
SimKube cannot even load the file. Unquoted YAML such as `version: 2` is the usual cause.
"""

from skel.kube.problem import Fault, Problem
from skel.lint.finding import TraceFix
from skel.lint.fix_script import quoting_fix
from skel.lint.rule import Remedy
from skel.lint.trace_rule import ProblemRule, Seen


class Check(ProblemRule):
    code = "E0308"
    remedy = Remedy("turns a number or boolean into the string that belongs there", safe=True)
    faults = (Fault.TYPE,)

    def fix(self, seen: Seen, problem: Problem) -> TraceFix | None:
        return quoting_fix(problem)
