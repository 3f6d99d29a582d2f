"""Times whole processes, and finds how much memory the largest of them held."""

import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

# A child's peak starts at its parent's size, so a small process stands in between.
_PROBE = """
import os, sys, time
began = time.perf_counter()
actions = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in (1, 2)]
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=actions)
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6, os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def run_once(command, codes=(0,)):
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    probe = [sys.executable, "-S", "-c", _PROBE, *map(str, command)]
    seconds, megabytes, code = subprocess.check_output(probe, env=environment).split()
    if int(code) not in codes:
        raise RuntimeError(f"exit {int(code)} from: {' '.join(map(str, command))}")
    return Cost(float(seconds), float(megabytes))


def measure(*commands, runs=3, codes=(0,)):
    """Each command's median time and highest peak. They take turns, so that noise hits all."""
    rounds = [[run_once(command, codes) for command in commands] for _ in range(runs)]
    return [
        Cost(
            statistics.median(each.seconds for each in costs), max(each.megabytes for each in costs)
        )
        for costs in zip(*rounds, strict=True)
    ]


def baseline_command(name, trace, output):
    return [sys.executable, Path(__file__).with_name("baseline.py"), name, trace, output]


def print_table(header, rows):
    """As Markdown, ready for the manual."""
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()
