"""An apply changes a field that is fixed once the object exists.

The API server refuses the whole update. A pod can change its images, gain tolerations, lower its
deadline and lose gates, and while it is gated it can narrow its choice of nodes. A workload keeps
its selector, a Job its template, and a StatefulSet its service, claims and pod management policy.
"""

from skel.kube.problem import Fault
from skel.lint.trace_rule import TraceRule


class Check(TraceRule):
    code = "E0206"

    def finish(self) -> None:
        for spot, problem, _ in self.facts.refused_updates:
            if problem.fault is Fault.IMMUTABLE:
                self.report(spot, str(problem), problem.hint, problem.path)
