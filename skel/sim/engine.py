"""The embedded replay: a discrete-event simulation of a control plane."""

import gc
from collections.abc import Callable
from functools import partial
from itertools import groupby

from skel.diagnostics import UsageError, counted, did_you_mean
from skel.kube.durations import format_duration
from skel.kube.identity import identity_of
from skel.sim.autoscaler import Autoscaler
from skel.sim.consolidation import Consolidation
from skel.sim.fleet import Fleet
from skel.sim.objects import Objects
from skel.sim.options import Options
from skel.sim.placer import Placer
from skel.sim.pools import DEFAULT_POOL, DEFAULT_POOL_NOTE
from skel.sim.result import Result
from skel.sim.survey import Survey, entries_of
from skel.sim.world import World
from skel.trace.model import Readable

Progress = Callable[[float, float], None]


def replay(trace: Readable, options: Options, progress: Progress | None = None) -> Result:
    """Where each pod of the trace would land. `progress` is told of work done, and total work."""
    # Nearly all that a replay allocates lives to the end, so looking for garbage only wastes time.
    collecting = gc.isenabled()
    gc.disable()
    try:
        return _Replay(trace, options, progress).run()
    finally:
        if collecting:
            gc.enable()


class _Replay:
    def __init__(self, trace: Readable, options: Options, progress: Progress | None) -> None:
        self._trace = trace
        self._options = options
        self._progress = progress
        self._survey = survey = Survey(trace, options.cluster)
        self._world = world = World(survey, options)
        self._fleet = Fleet(world)
        self._objects = Objects(world, self._fleet)
        for obj in options.cluster:
            self._objects.preload(obj)
        given = {each.name for each in map(identity_of, options.cluster) if each.kind == "Node"}
        self._named_nodes = given | survey.node_names
        self._pools = options.pools
        if not self._pools and not self._named_nodes and not options.nodes_given:
            self._pools = (DEFAULT_POOL,)
            world.ledger.warn(DEFAULT_POOL_NOTE)
        self._autoscaler = Autoscaler(world, self._fleet, self._pools, self._named_nodes)
        self._consolidation = Consolidation(world)
        self._consolidated_at = -1
        self._placer = Placer(world, self._autoscaler, self._report)
        self._entries_done = 0

    def run(self) -> Result:
        world, duration = self._world, self._options.duration
        self._plan_drains()
        self._play_events()
        self._run_until(world.horizon)
        while duration is None and world.clock.prolonging:
            self._run_until(world.clock.next_time() or 0)
        self._placer.refresh()
        self._objects.warn_of_the_rest()
        if world.endless:
            world.ledger.warn(
                f"{counted(world.endless, 'pod')} meant to finish had no recorded run time, and "
                "ran until deleted; --default-run-time gives such pods one"
            )
        return world.ledger.finish()

    def _play_events(self) -> None:
        world, start = self._world, self._survey.start
        for (_, ts), entries in groupby(entries_of(self._trace), key=lambda entry: entry[:2]):
            if ts - start > world.horizon:
                break
            if ts - start < world.clock.now:
                world.ledger.warn("some events are out of order, and were replayed as they stand")
            if ts > start:
                self._run_until(ts - start)
            for entry in entries:
                (self._objects.delete if entry.deleted else self._objects.apply)(entry.obj)
                self._entries_done += 1
                if not self._entries_done % 500:
                    self._report()
            self._settle()

    def _run_until(self, time: int) -> None:
        """Let time pass. What is due at `time` itself happens before any event of that time."""
        clock, ledger = self._world.clock, self._world.ledger
        self._settle()
        while (due := clock.next_time()) is not None and due <= time:
            ledger.advance(due)
            clock.now = due
            clock.ring()
            self._settle()
        ledger.advance(time)
        clock.now = max(clock.now, time)

    def _settle(self) -> None:
        self._place_pods()
        if self._autoscaler.shrink():
            self._place_pods()
        if self._options.consolidate and self._consolidated_at != self._world.releases:
            self._consolidate()

    def _place_pods(self) -> None:
        self._world.sync()
        self._placer.run()
        while self._world.sync():
            self._placer.run()

    def _consolidate(self) -> None:
        nodes = self._world.cluster.nodes.named
        while node := self._consolidation.spare_node(self._autoscaler.removable()):
            before = len(nodes)
            self._fleet.remove(node, "was consolidated")
            self._place_pods()
            if len(nodes) >= before:  # the pods fell out otherwise than rehearsed
                break
        self._consolidated_at = self._world.releases

    def _plan_drains(self) -> None:
        world, grows = self._world, any(pool.grows for pool in self._pools)
        if self._options.consolidate and not grows:
            world.ledger.warn(
                "--consolidate does nothing without a growing pool, such as 1..10:..."
            )
        known = self._named_nodes | self._fleet.ever_named
        for drain in self._options.drains:
            if drain.node not in known and not (grows and drain.node.startswith("node-")):
                hint = did_you_mean(drain.node, known)
                raise UsageError(f"--drain: there is no node named {drain.node}", hint=hint)
            time = drain.at.since(self._survey.start)
            if time < 0:
                raise UsageError(f"--drain: the time for {drain.node} is before the first event")
            if self._options.duration is not None and time > self._options.duration:
                world.ledger.warn(f"the replay stops before the drain of {drain.node}")
            # The second timer lets a pod that finishes in that very second do so.
            world.clock.at(time, partial(world.clock.at, time, partial(self._drain, drain.node)))

    def _drain(self, name: str) -> None:
        if node := self._world.cluster.nodes.named.get(name):
            self._fleet.remove(node, "was drained")
        else:
            when = format_duration(self._world.clock.now)
            self._world.ledger.warn(f"there was no node {name} to drain at {when}")

    def _report(self) -> None:
        """Count the share of the trace that is done, less the pods that it has left to try."""
        if self._progress:
            world = self._world
            tried = 1 - world.queue.untried / max(1, world.made)
            self._progress(self._entries_done * tried, max(1, self._survey.entry_count))
