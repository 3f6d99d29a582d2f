"""A tracked kind is malformed, or is not a kind of its group.

A kind is written as `apps/v1.Deployment`, and in the core group as `v1.Pod`.
"""

from skel.kube.problem import Fault
from skel.lint.config_check import ConfigRule


class Check(ConfigRule):
    code = "E0602"
    fault = Fault.NAME
