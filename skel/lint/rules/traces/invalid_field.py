"""A required field is missing, or a field has a value that is not allowed.

The API server refuses the object. Examples are a container with no image, a Job whose pods always
restart, a negative count and an unknown operator. A custom kind's template may be incomplete,
since its controller can fill it in.
"""

from skel.kube.problem import Fault
from skel.lint.trace_rule import ProblemRule


class Check(ProblemRule):
    code = "E0309"
    faults = (Fault.REQUIRED, Fault.VALUE)
