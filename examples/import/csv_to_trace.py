"""Turns a CSV of jobs, and optionally one of nodes, into a trace.

    python csv_to_trace.py jobs.csv -o jobs.sktrace --nodes machines.csv

The columns are those of Alibaba's openb GPU cluster data. Each job becomes a Pod that is created
at `creation_time`, and has a lifecycle that runs from `scheduled_time` to `deletion_time`. A job
that was never scheduled has no run time to replay, so it is deleted when it was withdrawn.
"""

import argparse
import csv
import io
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import skel

START = 1_750_000_000  # the CSV counts seconds from 0
NAMESPACE = "jobs"
GPU = "nvidia.com/gpu"
GPU_MODEL = "nvidia.com/gpu.product"
NAME = re.compile(r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?")
TOTAL = re.compile(r"(Grand |Sub-?)?[Tt]otals?:?|(GRAND |SUB-?)?TOTALS?:?|Sum:?|SUM:?")

Object = dict[str, Any]


class Row:
    """One line of a CSV, whose errors say where it is."""

    def __init__(self, cells: dict[str, str], where: str) -> None:
        self.cells = cells
        self.where = where

    def text(self, column: str, required: bool = True) -> str:
        value = self.cells.get(column, "").strip()
        if required and column not in self.cells:
            sys.exit(f"{self.where}: the first line names no column `{column}`")
        if required and not value:
            sys.exit(f"{self.where}: no value for `{column}`")
        return value

    def name(self, column: str) -> str:
        if not NAME.fullmatch(value := self.text(column)):
            rule = "lower-case letters, digits, `-` and `.`"
            sys.exit(f"{self.where}: `{column}` may have only {rule}, and is {value!r}")
        return value

    def number(self, column: str, default: int | None = None) -> int:
        value = self.text(column, required=default is None) or str(default)
        whole = value.removesuffix(".0")  # pandas writes this in a column that has blanks
        if not whole.isdecimal():
            sys.exit(f"{self.where}: `{column}` must be a whole number, not {value!r}")
        return int(whole)


def read_rows(path: Path) -> Iterator[Row]:
    try:
        data = path.read_bytes()
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except (OSError, UnicodeError) as error:
        sys.exit(f"cannot read {path}: {error}")
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    lines = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    filled = (cells for cells in lines if "".join(cells).strip())
    header = [cell.strip().lower() for cell in next(filled, [])]
    for cells in filled:
        label = next(filter(None, map(str.strip, cells)))
        if TOTAL.fullmatch(label) and not NAME.fullmatch(label):  # a job may be named `total`
            print(f"{path}:{lines.line_num}: left out the row {label!r}", file=sys.stderr)
            continue
        if len(cells) != len(header):
            sys.exit(f"{path}:{lines.line_num}: expected {len(header)} cells, as in the header")
        yield Row(dict(zip(header, cells, strict=True)), f"{path}:{lines.line_num}")


def resources(row: Row, gpu_column: str) -> dict[str, str]:
    amounts = {"cpu": f"{row.number('cpu_milli')}m", "memory": f"{row.number('memory_mib')}Mi"}
    gpus = row.number(gpu_column, default=0)  # Kubernetes has no part of a GPU to give
    return {**amounts, GPU: str(gpus)} if gpus else amounts


def node(row: Row) -> Object:
    name, model = row.name("sn"), row.text("model", required=False)
    labels = {"kubernetes.io/hostname": name, **({GPU_MODEL: model} if model else {})}
    size = {**resources(row, "gpu"), "pods": "110"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "status": {"capacity": size, "allocatable": size},
    }


def pod(row: Row) -> Object:
    requests = resources(row, "num_gpu")
    asked = {"requests": requests, **({"limits": {GPU: requests[GPU]}} if GPU in requests else {})}
    container = {"name": "main", "image": "pause:3.10", "resources": asked}
    spec: Object = {"restartPolicy": "Never", "containers": [container]}
    if models := row.text("gpu_spec", required=False):
        wanted = {"key": GPU_MODEL, "operator": "In", "values": models.split("|")}
        terms = {"nodeSelectorTerms": [{"matchExpressions": [wanted]}]}
        spec["affinity"] = {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}
        }
    metadata = {"name": row.name("name"), "namespace": NAMESPACE}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def convert(jobs: Path, nodes: Path | None, output: str) -> int:
    applied: dict[int, list[Object]] = defaultdict(list)
    deleted: dict[int, list[Object]] = defaultdict(list)
    lifecycles, names, last = [], set(), START
    if nodes:
        applied[START] += map(node, read_rows(nodes))
    for row in read_rows(jobs):
        name, created = row.name("name"), START + row.number("creation_time")
        if name in names:
            sys.exit(f"{row.where}: a second job is named {name!r}")
        names.add(name)
        applied[created].append(made := pod(row))
        ran = bool(row.text("scheduled_time", required=False))
        began = START + row.number("scheduled_time") if ran else created
        ended = None
        if row.text("deletion_time", required=False):
            ended = START + row.number("deletion_time")
            if ended < began:
                sys.exit(f"{row.where}: the job ends before it starts")
        if ran:
            run = skel.Run(began, ended)
            lifecycles.append(skel.Lifecycle("v1.Pod", f"{NAMESPACE}/{name}", 0, (run,)))
        elif ended is not None:
            deleted[ended].append({key: made[key] for key in made if key != "spec"})
        last = max(last, ended or created)
    if not names:
        sys.exit(f"{jobs} has no jobs")
    times = sorted({*applied, *deleted, last})  # a replay ends at the last event, even an empty one
    skel.write_trace(
        output,
        (skel.Event(ts, applied[ts], deleted[ts]) for ts in times),
        config={"trackedObjects": {"v1.Pod": {"trackLifecycle": True}}},
        lifecycles=lifecycles,
    )
    return len(names)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Turn a CSV of jobs into a trace.")
    parser.add_argument("jobs", type=Path, help="a CSV with one job on each line")
    parser.add_argument("-o", "--output", required=True, help="the trace to write")
    parser.add_argument("--nodes", type=Path, help="a CSV with one node on each line")
    arguments = parser.parse_args()
    try:
        count = convert(arguments.jobs, arguments.nodes, arguments.output)
    except skel.SkelError as error:
        sys.exit(str(error))
    with skel.open_trace(arguments.output) as trace:
        print(f"{count:,} jobs in {trace.event_count:,} events")
