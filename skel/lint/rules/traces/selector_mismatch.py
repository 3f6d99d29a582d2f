"""A workload's selector is missing, or does not match its own pod template.

The API server refuses the object. A script that changes a template's labels must change the
selector with them.
"""

from skel.kube.problem import Fault
from skel.lint.trace_rule import ProblemRule


class Check(ProblemRule):
    code = "E0305"
    faults = (Fault.SELECTOR,)
