"""A container or pod requests more of a resource than its limit.

The API server refuses the object. A script that scales requests must scale limits too, as
`std/resize` does.
"""

from skel.kube.problem import Fault
from skel.lint.trace_rule import ProblemRule


class Check(ProblemRule):
    code = "E0304"
    faults = (Fault.ABOVE_LIMIT,)
