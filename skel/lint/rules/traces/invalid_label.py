"""A label's key or value, or an annotation's key, is malformed.

The API server refuses the object. Selectors, affinity terms and tolerations follow the same rules.
"""

from skel.kube.problem import Fault
from skel.lint.trace_rule import ProblemRule


class Check(ProblemRule):
    code = "E0301"
    faults = (Fault.LABEL,)
