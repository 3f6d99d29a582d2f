"""Measures the REPL, `skel query` and `skel info`, beside loading the trace with msgpack.

It reads /proc, so it needs Linux.

python -m tests.benchmarks.repl [--objects N] [--runs N] [--trace FILE]
"""

import argparse
import os
import re
import shlex
import statistics
import sys
import tempfile
import time
from pathlib import Path

import pexpect

import skel
from tests.benchmarks.measure import measure, print_table
from tests.benchmarks.workload import write_workload
from tests.support import SKEL

LOAD = (
    "import gc, msgpack, sys; gc.disable();"
    "msgpack.unpackb(open(sys.argv[1], 'rb').read(), use_list=False, strict_map_key=False)"
)


def inputs(trace):
    with skel.open_trace(trace) as opened:
        name = next(iter(opened)).obj["metadata"]["name"]
    return [
        'kind == "Deployment"',
        'kind == "Pod"',
        f'metadata.name == "{name}"',
        f":show {name}",
        ":at 10m",
        "remove(status)",
        'delete(kind == "Pod")',
    ]


def at_the_prompt(trace, line):
    """Seconds to the prompt, seconds from Enter to the answer's first screen, and the peak MB."""
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    began = time.perf_counter()
    arguments = ["repl", str(trace), "--no-history"]
    child = pexpect.spawn(SKEL, arguments, env=environment | {"TERM": "xterm"}, timeout=600)
    child.delaybeforesend = None
    child.expect_exact("skel>")
    opened = time.perf_counter()
    child.send(f"{line}\r")
    child.expect(r"\d objects?\b|\d selected|as applied")
    answered = time.perf_counter()
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text())
    child.close(force=True)
    return opened - began, answered - opened, int(peak[1]) * 1024 / 1e6


def repl(trace, runs):
    for line in inputs(trace):
        *times, peaks = zip(*(at_the_prompt(trace, line) for _ in range(runs)), strict=True)
        piped = f"echo {shlex.quote(line)} | {shlex.join([SKEL, 'repl', str(trace)])}"
        (whole,) = measure(["sh", "-c", piped], runs=runs)
        medians = (f"{statistics.median(each):.2f} s" for each in times)
        yield f"`{line}`", *medians, f"{max(peaks):.0f} MB", spelt(whole)


def commands(trace, runs):
    cases = [
        ["info"],
        ["query", inputs(trace)[2]],
        ["query", 'kind == "Pod"', "--select", "@containers.image"],
        ["query", "--at", "10m"],
        ["query", "--format", "jsonl"],
    ]
    baseline, *costs = measure(
        [sys.executable, "-c", LOAD, trace],
        *([SKEL, name, trace, *rest] for name, *rest in cases),
        runs=runs,
    )
    yield "Baseline: load it with msgpack", spelt(baseline)
    yield from ((f"`{shlex.join(c)}`", spelt(cost)) for c, cost in zip(cases, costs, strict=True))


def spelt(cost):
    return f"{cost.seconds:.2f} s, {cost.megabytes:.0f} MB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--trace", type=Path, help="a msgpack trace with Pods and Deployments")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="skel-benchmark-") as folder:
        trace = options.trace or write_workload(Path(folder, "trace"), options.objects)
        print(f"The trace has {trace.stat().st_size / 1e6:.0f} MB.\n")
        header = "Input", "Open", "Answer", "Peak", "Piped, the whole run"
        print_table(header, repl(trace, options.runs))
        print_table(("Command", "The whole run"), commands(trace, options.runs))


if __name__ == "__main__":
    main()
