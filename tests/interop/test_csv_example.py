import subprocess
import sys

import pytest

import skel
from tests.support import EXAMPLES, START, real_data

FOLDER = EXAMPLES / "import"
JOBS = (FOLDER / "jobs.csv").read_text()


def convert(jobs, output, *more):
    command = [sys.executable, FOLDER / "csv_to_trace.py", jobs, "-o", output, *more]
    return subprocess.run(command, capture_output=True, text=True)


def test_jobs_become_pods_with_run_times(tmp_path):
    done = convert(FOLDER / "jobs.csv", tmp_path / "t", "--nodes", FOLDER / "machines.csv")
    assert done.stdout == "6 jobs in 8 events\n", done.stderr
    with skel.open_trace(tmp_path / "t") as trace:
        runs = {each.name: each.runs for each in trace.lifecycles()}
        deleted = [(e.ts, e.obj["metadata"]["name"]) for e in trace.entries() if e.deleted]
        assert (trace.end, len(trace.index()["v1.Node"])) == (START + 5400, 3)
    assert runs["jobs/train-small"] == (skel.Run(START + 62, START + 3660),)
    assert runs["jobs/notebook"] == (skel.Run(START + 301),)
    assert deleted == [(START + 1500, "too-big")]


def test_a_spreadsheets_csv_gives_the_same_trace(tmp_path):
    saved = (JOBS.replace(",", ";") + ";;;;;;;\nTotal;127000;636928;14;;1980;1088;13080\n").replace(
        "\n", "\r\n"
    )
    (tmp_path / "jobs.csv").write_bytes(saved.encode("utf-16"))
    assert "left out the row 'Total'" in convert(tmp_path / "jobs.csv", tmp_path / "a").stderr
    convert(FOLDER / "jobs.csv", tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("8000", "8 cores", "jobs.csv:3: `cpu_milli`"),
        ("report", "Average", "jobs.csv:6: `name` may have only"),
        ("report", "notebook", "jobs.csv:6: a second"),
    ],
)
def test_a_bad_cell_is_named(tmp_path, old, new, message):
    (tmp_path / "jobs.csv").write_text(JOBS.replace(old, new))
    done = convert(tmp_path / "jobs.csv", tmp_path / "t")
    assert done.returncode == 1 and message in done.stderr


def test_openb(tmp_path):
    nodes = real_data("openb/openb_node_list_all_node.csv")
    convert(real_data("openb/openb_pod_list_default.csv"), tmp_path / "t", "--nodes", nodes)
    with skel.open_trace(tmp_path / "t") as trace:
        counts = {gvk: len(names) for gvk, names in trace.index().items()}
        assert (counts, len(trace.lifecycles())) == ({"v1.Node": 1523, "v1.Pod": 8152}, 7255)
