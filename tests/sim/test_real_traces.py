"""Traces that SimKube recorded, and a production GPU cluster."""

import csv
from collections import Counter

from skel.api.replay import replay
from tests.sim.scenes import node, play, pod
from tests.support import event, load_trace, real_data


def run_times(result):
    return [None if each.ended is None else each.ended - each.scheduled for each in result.pods]


def test_a_cron_job_makes_three_pods_a_minute_apart():
    result = replay(real_data("traces/cronjob.sktrace"))
    assert run_times(result) == [30, 30, 30]
    assert [each.scheduled for each in result.pods] == [37, 97, 157]


def test_bare_pods_run_for_their_recorded_times():
    assert run_times(replay(real_data("traces/bare-pods.sktrace"))) == [12, 30, 30, None]


def test_deployments_end_with_their_last_replica_counts():
    path = real_data("traces/dsb-scaling.sktrace")
    applied = [each for happened in load_trace(path)["events"] for each in happened["applied_objs"]]
    last = {f"Deployment/{each['metadata']['name']}": each["spec"]["replicas"] for each in applied}
    assert Counter(each.owner for each in replay(path).pods if each.state == "running") == last


def test_the_pods_of_a_gpu_cluster_replay_on_its_nodes():
    def rows(name):
        return list(csv.DictReader(real_data(f"openb/{name}.csv").read_text().splitlines()))

    def sizes(row, gpus):
        amounts = {"cpu": f"{row['cpu_milli']}m", "memory": f"{row['memory_mib']}Mi"}
        return amounts | {"nvidia.com/gpu": row[gpus]}

    nodes = [
        node(row["sn"]) | {"status": {"allocatable": sizes(row, "gpu") | {"pods": 110}}}
        for row in rows("openb_node_list_all_node")
    ]
    events = []
    for row in rows("openb_pod_list_default"):
        made = pod(row["name"])
        made["spec"]["containers"][0]["resources"] = {"limits": sizes(row, "num_gpu")}
        events += [
            event(int(row["creation_time"]), [made]),
            event(int(row["deletion_time"]), [], [made]),
        ]
    result = play(*sorted(events, key=lambda each: each["ts"]), cluster=nodes)
    assert (result.summary.scheduled, len(result.nodes), result.warnings) == (8152, 1523, [])
    for each in result.nodes:
        assert all(each.highest[name] <= size for name, size in each.allocatable.items())
