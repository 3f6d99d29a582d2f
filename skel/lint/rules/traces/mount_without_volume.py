"""A container mounts a volume that its pod does not have.

The API server refuses the pod. A script that removes volumes must remove their mounts first. A
StatefulSet's claim templates count as volumes.
"""

from skel.kube.problem import Fault, Problem
from skel.lint.finding import Scope, TraceFix
from skel.lint.fix_script import for_template
from skel.lint.rule import Remedy
from skel.lint.trace_rule import ProblemRule, Seen


class Check(ProblemRule):
    code = "E0306"
    remedy = Remedy("removes the mount")
    faults = (Fault.MOUNT,)

    def fix(self, seen: Seen, problem: Problem) -> TraceFix:
        field, index = str(problem.path[-3]), problem.path[-2]
        mount = getattr(dict(seen.containers)[problem.path[:-3]], field)[index]
        statement = (
            f"remove({{objects}} && $use := CONTAINERS.{field}[*] && {{named:$use.name}}, $use);"
        )
        return TraceFix(for_template(seen, problem.path, [statement]), Scope.MOMENT, mount.name)
