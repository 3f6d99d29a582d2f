"""Grows, shrinks and consolidates the pools of a live replay."""

from collections import Counter
from collections.abc import Container, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from skel.kube.fields import int_at, map_at
from skel.kube.identity import Object, identity_of
from skel.live.client import ClusterError
from skel.live.replay.nodes import LiveNodes
from skel.live.replay.pods import LivePod, Pods
from skel.live.replay.rehearsal import Rehearsal
from skel.live.replay.sources import Cast
from skel.live.replay.stage import Stage
from skel.sim.autoscaler import IDLE_SECONDS
from skel.sim.clock import Clock
from skel.sim.ledger import Ledger
from skel.sim.pools import Pool, first_nodes, node_names
from skel.sim.scheduler.config import scheduler_config


class _Seat(NamedTuple):
    """The numbers of a node's pool and zone."""

    pool: int
    zone: int


class Pools:
    def __init__(
        self,
        pools: Sequence[Pool],
        taken: Container[str],
        cast: Cast,
        stage: Stage,
        nodes: LiveNodes,
        pods: Pods,
        ledger: Ledger,
        clock: Clock,
    ) -> None:
        self._pools = pools
        self._cast = cast
        self._stage = stage
        self._nodes = nodes
        self._pods = pods
        self._ledger = ledger
        self._clock = clock
        self._names = node_names(taken)
        self._seats: dict[str, _Seat] = {}
        self._empty_at: dict[str, int] = {}
        """For each empty node, its count of changes when it was first seen so."""
        self._overdue: dict[str, int] = {}
        self._promised: list[LivePod] = []
        self._hopeless: set[str] = set()
        self._grew_at = -1

    def start(self) -> None:
        for number, zone, manifest in first_nodes(self._pools, self._names):
            self._add(manifest, _Seat(number, zone))

    def adjust(self) -> bool:
        """Make one change, on a cluster that is at rest. Says whether there was one to make."""
        present = self._cast.sender.nodes
        self._seats = {name: seat for name, seat in self._seats.items() if name in present}
        return self._grow() or self._shrink() or self._consolidate()

    def _add(self, manifest: Object, seat: _Seat) -> None:
        if not self._nodes.apply(manifest):
            reason = self._ledger.finish().warnings[-1:]
            raise ClusterError(f"cannot make {identity_of(manifest)}", notes=reason)
        if self._pools[seat.pool].grows:
            self._seats[identity_of(manifest).name] = seat

    def _zones(self, pool: int) -> Counter[int]:
        return Counter(seat.zone for seat in self._seats.values() if seat.pool == pool)

    def _open_pools(self) -> list[int]:
        growing = (number for number, pool in enumerate(self._pools) if pool.grows)
        return [n for n in growing if self._zones(n).total() < self._pools[n].maximum]

    def _rehearsal(self, without: str | None = None) -> Rehearsal:
        config = self._cast.options.scheduler_config or scheduler_config()
        rehearsal = Rehearsal(config, (made.sent for made in self._cast.sender.store.made.values()))
        for pod in self._pods.all_running():
            if pod.record.node in self._cast.sender.nodes:
                rehearsal.put(pod.obj, pod.obj["spec"]["nodeName"])
        if without:
            rehearsal.remove_node(self._stage.node(without))
        return rehearsal

    def _grow(self) -> bool:
        # The real scheduler may refuse for a reason that the model lacks. No node would cure that.
        if self._promised and all(pod.record.state == "unschedulable" for pod in self._promised):
            self._hopeless.update(pod.uid for pod in self._promised)
            text = (
                f"{self._promised[0].record.full_name} does not fit the node that was made for it"
            )
            self._ledger.warn(text, "pods that do not fit a new node")
        self._promised = []
        waiting = [
            pod
            for pod in self._pods.waiting.values()
            if pod.record.state == "unschedulable"
            and not pod.record.is_daemon
            and pod.uid not in self._hopeless
        ]
        if not waiting or not self._open_pools():
            return False
        rehearsal = self._rehearsal()
        planned: list[tuple[Object, _Seat, LivePod]] = []
        for pod in sorted(waiting, key=lambda pod: -int_at(pod.obj, "spec", "priority")):
            if planned and rehearsal.place(pod.obj):
                self._promised.append(pod)
            elif found := self._new_node_for(pod, rehearsal):
                planned.append((*found, pod))
                self._promised.append(pod)
        for manifest, seat, pod in planned:
            self._add(manifest, seat)
            self._ledger.event(
                pod.record, "TriggeredScaleUp", f"Added {identity_of(manifest).name}"
            )
            self._grew_at = self._clock.now
        return bool(planned)

    def _new_node_for(self, pod: LivePod, rehearsal: Rehearsal) -> tuple[Object, _Seat] | None:
        """A node on which the pod fits beside the daemons, from the first pool that has one."""
        name = next(self._names)
        made = self._cast.sender.store.made.items()
        daemons = [
            map_at(each.sent, "spec", "template") | {"metadata": _daemon_metadata(each.sent)}
            for identity, each in made
            if identity.gvk == "apps/v1.DaemonSet"
        ]
        for number in self._open_pools():
            pool, zones = self._pools[number], self._zones(number)
            for zone in sorted(range(pool.zones), key=zones.__getitem__):
                trial = pool.node(name, zone)
                self._stage.confine(trial)
                host = rehearsal.add_node(trial)
                for daemon in daemons:
                    if rehearsal.fits(daemon, host):
                        rehearsal.put(daemon, host)
                if rehearsal.fits(pod.obj, host):
                    rehearsal.put(pod.obj, host)
                    self._seats[name] = _Seat(number, zone)
                    return pool.node(name, zone), self._seats[name]
                rehearsal.remove_node(host)
        self._names = chain([name], self._names)
        return None

    def _workers(self, node: str) -> list[LivePod]:
        return [
            pod for pod in self._pods.running.get(node, {}).values() if not pod.record.is_daemon
        ]

    def _may_remove(self, node: str) -> bool:
        number = self._seats[node].pool
        return self._zones(number).total() > self._pools[number].minimum

    def _shrink(self) -> bool:
        for node in self._seats:
            changes = self._pods.changes[node]
            if self._overdue.get(node) == changes and self._may_remove(node):
                self._nodes.remove(node, "was empty", "deleted")
                return True
            if self._empty_at.get(node) != changes and not self._workers(node):
                self._empty_at[node] = changes
                expire = partial(self._overdue.__setitem__, node, changes)
                self._clock.at(self._clock.now + IDLE_SECONDS, expire, prolongs=False)
        return False

    def _consolidate(self) -> bool:
        """Not in a second in which a pool grew, or the two could undo each other for ever."""
        if not self._cast.options.consolidate or self._grew_at == self._clock.now:
            return False
        for node in sorted(filter(self._may_remove, self._seats), key=self._cpu_in_use):
            rehearsal = self._rehearsal(without=node)
            if all(rehearsal.place(pod.obj) for pod in self._workers(node)):
                self._nodes.remove(node, "was consolidated")
                return True
        return False

    def _cpu_in_use(self, node: str) -> float:
        return sum((pod.record.requests or {}).get("cpu", 0) for pod in self._workers(node))


def _daemon_metadata(daemon_set: Object) -> Object:
    labels = map_at(daemon_set, "spec", "template", "metadata", "labels")
    return map_at(daemon_set, "metadata") | {"labels": labels}
