"""Finds a node of a growing pool whose pods would all fit elsewhere."""

from collections import Counter
from typing import Any, NamedTuple, cast

import numpy as np

from skel.sim.scheduler.framework import Needs
from skel.sim.scheduler.nodes import Cache, Node
from skel.sim.scheduler.terms import ANY_NODE, NodeChoice
from skel.sim.world import LivePod, World

_Size = tuple[Needs, NodeChoice]


class _Tenants(NamedTuple):
    """The pods that would have to move, as of one `version` of their node.

    For each size, `at_least` counts those that are as large or larger, and as choosy.
    """

    version: int
    pods: list[LivePod]
    at_least: list[tuple[_Size, int]]
    total: Counter[str]


class Consolidation:
    def __init__(self, world: World) -> None:
        self._world = world
        self._nodes = world.cluster.nodes
        self._tenants: dict[Node, _Tenants] = {}

    def spare_node(self, candidates: list[Node]) -> Node | None:
        """The emptiest candidate that the cluster can do without."""
        free = Cache[str, float](lambda name: self._nodes.free[name].clip(0).sum(dtype=float))
        places = Cache(self._count_places)
        self._tenants = {node: self._tenants_of(node) for node in candidates}
        for node in sorted(candidates, key=lambda node: -node.free["cpu"]):
            _, pods, at_least, total = self._tenants[node]
            # Counting rules out most nodes, at a fraction of the cost of a rehearsal.
            if (
                all(need <= free[name] - max(0, node.free[name]) for name, need in total.items())
                and all(n <= places[size][0] - places[size][1][node.slot] for size, n in at_least)
                and self._rehearse(pods, node)
            ):
                return node
        return None

    def _tenants_of(self, node: Node) -> _Tenants:
        known = self._tenants.get(node)
        if known is not None and known.version == node.version:
            return known
        pods = [pod for pod in cast(list[LivePod], node.pods) if not pod.record.is_daemon]
        sizes: Counter[_Size] = Counter()
        total: Counter[str] = Counter()
        for cohort in (pod.cohort for pod in pods):
            if scheduler := self._world.schedulers.get(cohort.spec.scheduler):
                sizes[needs := scheduler.needs(cohort), cohort.choice] += 1
                total.update({resource: amount for resource, amount, _ in needs})
        at_least = [
            (size, sum(count for other, count in sizes.items() if _covers(other, size)))
            for size in sizes
        ]
        return _Tenants(node.version, pods, at_least, total)

    def _count_places(self, size: _Size) -> tuple[int, Any]:
        """How many pods of this size there is room for, in all and on each node."""
        needs, choice = size
        places = self._nodes.chosen[choice] * 2**32
        for resource, amount, _ in needs:
            places = np.minimum(places, self._nodes.free[resource].clip(0) // amount)
        return int(places.sum()), places

    def _rehearse(self, pods: list[LivePod], node: Node) -> bool:
        """Schedule the pods as if the node were gone, and then undo it all."""
        cluster, residents = self._world.cluster, list(node.pods)
        for resident in residents:
            cluster.lift(resident, node)
        # An empty node would hold down the smallest count of a spread constraint.
        hidden = any(spread.hard for pod in pods for spread in pod.cohort.spreads)
        if hidden:
            self._nodes.remove(node)
        moved = []
        for pod in sorted(pods, key=lambda pod: -pod.cohort.priority):
            scheduler = self._world.schedulers.get(pod.cohort.spec.scheduler)
            home = scheduler.attempt(pod, barred=node).node if scheduler else None
            if home is None:
                break
            cluster.put(pod, home)
            moved.append((pod, home))
        for pod, home in moved:
            cluster.lift(pod, home)
        if hidden:
            self._nodes.add(node)
        for resident in residents:
            cluster.put(resident, node)
        return len(moved) == len(pods)


def _covers(larger: _Size, smaller: _Size) -> bool:
    amounts = {resource: amount for resource, amount, _ in larger[0]}
    return smaller[1] in (ANY_NODE, larger[1]) and all(
        amounts.get(resource, 0) >= amount for resource, amount, _ in smaller[0]
    )
