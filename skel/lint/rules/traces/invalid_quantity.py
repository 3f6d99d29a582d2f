"""An amount is not a Kubernetes quantity, or is negative.

The API server refuses the object. `512MB`, `1 Gi` and `2K` are common slips for `512M`, `1Gi` and
`2k`. An extended resource, such as a GPU, must be a whole number.
"""

from skel.kube.problem import Fault
from skel.lint.trace_rule import ProblemRule


class Check(ProblemRule):
    code = "E0302"
    faults = (Fault.QUANTITY,)
