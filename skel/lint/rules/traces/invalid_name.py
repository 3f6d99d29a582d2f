"""A name is malformed, too long, or used twice.

The API server refuses the object. This covers the object's own name and namespace, each by its
kind's rules (a CronJob's name has at most 52 characters), and the names of containers, volumes,
ports, variables, resources and gates.
"""

from skel.kube.problem import Fault
from skel.lint.trace_rule import ProblemRule


class Check(ProblemRule):
    code = "E0300"
    faults = (Fault.NAME,)
