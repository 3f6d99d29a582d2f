"""A tracer config is not valid YAML, or one of its values has the wrong type.

sk-tracer does not start with it. `trackedObjects` maps each kind to its settings, in which
`podSpecTemplatePaths` is a list of strings, and `trackLifecycle` and `skipOwned` are true or false.
"""

from skel.kube.problem import Fault
from skel.lint.config_check import ConfigRule


class Check(ConfigRule):
    code = "E0600"
    always = True
    fault = Fault.TYPE
