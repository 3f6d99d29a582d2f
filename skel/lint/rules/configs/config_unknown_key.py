"""A tracer config has a key that sk-tracer does not know.

Among a kind's settings it stops sk-tracer from starting. At the top of the file it is ignored, and
gets only a warning.
"""

from skel.kube.problem import Fault, Problem
from skel.lint.config_check import ConfigRule


class Check(ConfigRule):
    code = "E0601"
    fault = Fault.UNKNOWN_FIELD

    def is_mild(self, problem: Problem) -> bool:
        return len(problem.path) == 1
