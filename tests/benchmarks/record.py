"""Shows the recorder's memory as a cluster grows: `python -m tests.benchmarks.record`.

It records ConfigMaps of 4 KB on a local control plane. The baseline is `kubectl get -o json`.
"""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.benchmarks.measure import measure, print_table
from tests.live.planes import started
from tests.support import SKEL, obj


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", nargs="*", type=int, default=[3_000, 30_000])
    rows, made = [], 0
    with started() as cluster, tempfile.TemporaryDirectory() as folder:
        config, trace = Path(folder, "tracer.yml"), Path(folder, "trace")
        config.write_text("trackedObjects: {v1.ConfigMap: {}}")
        record = [
            SKEL,
            "record",
            *cluster.flags,
            "--config",
            config,
            "--duration",
            "0s",
            "-o",
            trace,
        ]
        kubectl = [
            "kubectl",
            *cluster.flags,
            "--cache-dir",
            folder,
            "get",
            "cm",
            "-A",
            "-o",
            "json",
        ]
        for count in sorted(parser.parse_args().counts):
            maps = (
                obj("ConfigMap", f"m{n}", "default", data={"a": "x" * 4096})
                for n in range(made, count)
            )
            with ThreadPoolExecutor(4) as threads:
                made += len(list(threads.map(cluster.create, maps)))
            costs = measure(record, kubectl, runs=1)
            sizes = [f"{each.seconds:.1f} s, {each.megabytes:,.0f} MB" for each in costs]
            rows.append([f"{count:,}", f"{trace.stat().st_size / 1e6:.0f} MB", *sizes])
    print_table(["Objects", "Trace", "skel record (two lists, and the trace)", "kubectl get"], rows)


if __name__ == "__main__":
    main()
