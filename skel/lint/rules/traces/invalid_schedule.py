"""A CronJob's schedule or time zone is not one that Kubernetes takes.

A schedule has five fields, or is a word such as `@hourly`. Sunday is 0, never 7. The zone goes in
`timeZone`, not in the schedule.
"""

from skel.kube.problem import Fault
from skel.lint.trace_rule import ProblemRule


class Check(ProblemRule):
    code = "E0303"
    faults = (Fault.SCHEDULE,)
