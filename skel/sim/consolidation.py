"""Finds a node of a growing pool whose pods would all fit elsewhere."""

from collections import Counter
from typing import cast

import numpy as np

from skel.sim.scheduler.nodes import Cache, Node
from skel.sim.scheduler.pods import Cohort
from skel.sim.world import LivePod, World


class Consolidation:
    def __init__(self, world: World) -> None:
        self._world = world
        self._nodes = world.cluster.nodes
        self._stuck: dict[Node, LivePod] = {}

    def spare_node(self, candidates: list[Node]) -> Node | None:
        """The emptiest candidate that the cluster can do without."""
        free = Cache[str, int](lambda name: int(self._nodes.free[name].clip(0).sum(dtype=float)))
        homes = Cache(self._count_homes)
        for node in sorted(candidates, key=lambda node: -node.free["cpu"]):
            # Most nodes fail for the same pod as last time, which is quick to see.
            stuck = self._stuck.get(node)
            if stuck in node.pods and not self._has_other_home(stuck, node, homes):
                continue
            pods = [pod for pod in cast(list[LivePod], node.pods) if not pod.record.is_daemon]
            if any(pod.cohort.spec.scheduler not in self._world.schedulers for pod in pods):
                continue
            homeless = (pod for pod in pods if not self._has_other_home(pod, node, homes))
            if stuck := next(homeless, None):
                self._stuck[node] = stuck
            elif self._adds_up(pods, node, free) and self._rehearse(pods, node):
                return node
        return None

    def _needs(self, cohort: Cohort) -> list[tuple[str, int]]:
        return [need[:2] for need in self._world.schedulers[cohort.spec.scheduler].needs(cohort)]

    def _count_homes(self, cohort: Cohort) -> int:
        roomy = self._nodes.chosen[cohort.choice].copy()
        for resource, amount in self._needs(cohort):
            roomy &= self._nodes.free[resource] >= amount
        return int(np.count_nonzero(roomy))

    def _has_other_home(self, pod: LivePod, node: Node, homes: dict[Cohort, int]) -> bool:
        if homes[pod.cohort] != 1:
            return homes[pod.cohort] > 1
        own = all(node.free[resource] >= amount for resource, amount in self._needs(pod.cohort))
        return not (own and self._nodes.chosen[pod.cohort.choice][node.slot])

    def _adds_up(self, pods: list[LivePod], node: Node, free: dict[str, int]) -> bool:
        total: Counter[str] = Counter()
        for pod in pods:
            total.update(dict(self._needs(pod.cohort)))
        return all(need <= free[name] - max(0, node.free[name]) for name, need in total.items())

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
            scheduler = self._world.schedulers[pod.cohort.spec.scheduler]
            home = scheduler.attempt(pod, barred=node).node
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
