"""A real scheduler and two workers, each a process, with every socket on loopback."""

import json
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from skel.api.study import sweep
from skel.diagnostics import SkelError, UsageError
from skel.study import dask_cluster
from tests.study.cases import copy_examples, text_file

DASK = str(Path(sys.executable).with_name("dask"))
# Without a host, Dask finds its own address by aiming a socket at a public one.
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def until(condition):
    deadline = time.monotonic() + 90
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@pytest.fixture
def cluster(tmp_path_factory):
    from distributed import Client

    home = tmp_path_factory.mktemp("dask")
    with ExitStack() as stack:

        def start(*arguments):
            log = stack.enter_context((home / "log").open("a"))
            command = [DASK, *arguments, *LOOPBACK]
            process = stack.enter_context(subprocess.Popen(command, cwd=home, stderr=log))
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", "0", "--scheduler-file", "found.json")
        text = until(lambda: (home / "found.json").exists() and (home / "found.json").read_text())
        address = json.loads(text)["address"]
        assert address.startswith("tcp://127.0.0.1:")
        alone = ["--no-nanny", "--nthreads", "1", "--local-directory", "."]
        workers = [start("worker", address, *alone) for _ in range(2)]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=90)
            yield address, client, scheduler, workers


def test_dask_agrees_with_local_processes_though_a_worker_dies(tmp_path, cluster, monkeypatch):
    address, client, scheduler, workers = cluster
    folder = copy_examples(tmp_path / "inputs")
    text_file(folder, "more.skel", 'param($factor); use("twice.skel", $factor = $factor);')
    text_file(folder, "twice.skel", 'param($factor); use("std/scale", $factor = $factor);')
    text_file(folder, "policy.skel", 'assert(kind != "CronJob", "no CronJobs");')
    keys = {
        "traces": "shop.yaml",
        "scripts": ["more.skel", "policy.skel"],
        "parameters": {"factor": [1, 2]},
        "nodes": "nodes.yaml",
        "pools": "1..20:cpu=8,memory=32Gi",
        "configs": ["default", "packing.yaml"],
        "seeds": 8,
    }
    plan = text_file(folder, "plan.yaml", keys)
    local = sweep(plan, jobs=2)
    busy = []

    def submit_without_files(*arguments, submit=dask_cluster._submit):
        shutil.move(folder, tmp_path / "gone")
        return submit(*arguments)

    def kill_one_in_mid_run(done, total):
        if done == 4:
            busy.extend(until(lambda: all(tasks := client.processing().values()) and tasks))
            workers[0].kill()

    with monkeypatch.context() as patch:
        patch.setattr(dask_cluster, "_submit", submit_without_files)
        remote = sweep(plan, dask=address, state=tmp_path / "state", progress=kill_one_in_mid_run)
    assert (len(busy), len(client.nthreads())) == (2, 1)
    assert remote.to_dict() == local.to_dict()
    assert (len(remote.outcomes), remote.failed) == (64, 32)

    shutil.move(tmp_path / "gone", folder)
    text_file(folder, "plan.yaml", keys | {"scripts": "more.skel", "seeds": 14})
    with pytest.raises(SkelError, match="is gone"):
        sweep(plan, dask=address, state=tmp_path / "state", progress=lambda *_: scheduler.kill())
    assert 32 < sweep(plan, state=tmp_path / "state").resumed < 56


def test_an_address_where_no_scheduler_listens(tmp_path, monkeypatch):
    monkeypatch.setattr(dask_cluster, "_CONNECT_SECONDS", 0.3)
    plan = text_file(copy_examples(tmp_path), "plan.yaml", {"traces": "wave.yaml"})
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(UsageError, match="cannot reach a Dask scheduler"):
            sweep(plan, dask=f"tcp://127.0.0.1:{ours.getsockname()[1]}")
    with pytest.raises(UsageError, match="missing port number"):
        sweep(plan, dask="tcp://127.0.0.1")
    with pytest.raises(UsageError, match="needs a scheduler's address"):
        sweep(plan, dask="")
