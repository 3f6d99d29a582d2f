"""A tracked kind's template paths are missing or wrong.

A custom kind needs JSON pointers to its pod templates, such as `/spec/tasks/*/template`. A standard
workload needs none, and any that it is given must be its own. `skel record` can track a standard
kind that makes no pods, such as ConfigMap, but sk-tracer cannot: that is an error with `--simkube`
and otherwise a warning.
"""

from skel.kube.identity import normal_gvk
from skel.kube.problem import Fault, Problem
from skel.kube.schema import schema
from skel.kube.tracer_config import lacks_paths
from skel.lint.config_check import ConfigRule


class Check(ConfigRule):
    code = "E0603"
    fault = Fault.TEMPLATE_PATH

    def is_mild(self, problem: Problem) -> bool:
        standard = normal_gvk(str(problem.path[1])) in schema().kinds
        return standard and lacks_paths(problem) and not self.simkube
