"""Times `skel compare` and its HTML page at 150,000 pods: `python -m tests.benchmarks.compare`.

The baseline is one plain replay of the same trace. Nearly every pod moves, which is the worst case.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage

from playwright.sync_api import sync_playwright

from tests.benchmarks.replay import NODES, PODS, POOL, plain
from tests.study.cases import PACKING
from tests.study.test_html import NO_CALLS_HOME
from tests.support import SKEL, save_trace


def run(folder, label, *arguments):
    """The memory is that of the largest process so far, so the cases go from small to large."""
    before, began = getrusage(RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run([SKEL, *arguments], cwd=folder, stdout=subprocess.DEVNULL, check=True)
    wall, after = time.perf_counter() - began, getrusage(RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{label:<18}{wall:>8.1f}{cpu:>8.1f}{after.ru_maxrss / 1024:>8,.0f}", flush=True)


def browse(path):
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=chromium, args=NO_CALLS_HOME).new_page()
        steps = {
            "open": lambda: (page.goto(path.as_uri()), page.wait_for_selector(".pod")),
            "first search": lambda: page.fill("#search", "app-1"),
            "next search": lambda: page.fill("#search", "app-10-"),
            "open a pod": lambda: (page.click(".pod"), page.wait_for_selector(".verdicts")),
            "redraw the map": lambda: page.click("#metrics :text('memory')"),
        }
        print(f"the page is {path.stat().st_size / 1e6:.1f} MB")
        for label, step in steps.items():
            began = time.perf_counter()
            step()
            print(f"{label:<18}{time.perf_counter() - began:>8.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pods", type=int, default=PODS)
    parser.add_argument("--nodes", type=int, default=NODES)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        save_trace(Path(folder, "trace"), plain(given.pods))
        replay = ["trace", "--pool", f"{given.nodes}:{POOL}"]
        compare = ["compare", *replay, "--after", PACKING]
        print("case                wall s   cpu s      MB")
        run(folder, "replay", "replay", *replay)
        run(folder, "compare", *compare)
        run(folder, "compare --html", *compare, "--html", "page.html")
        browse(Path(folder, "page.html"))


if __name__ == "__main__":
    main()
