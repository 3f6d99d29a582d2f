"""Writes the verdicts of each attempt into the pod's record, as far as the options ask for them."""

import numpy as np

from skel.diagnostics import UsageError
from skel.sim.explain import LISTED_NODES, RUNNERS_UP, annotations
from skel.sim.options import Options
from skel.sim.result import PASSED, PodRecord
from skel.sim.scheduler.cycle import Attempt
from skel.sim.scheduler.nodes import Node

_BYTES_A_POD = 2000
"""The annotations may take this much, on average, for each pod that `--max-pods` allows."""


class Witness:
    def __init__(self, options: Options) -> None:
        self.wanted = options.explain or bool(options.inspect)
        self._options = options
        self._texts: dict[str, str] = {}
        self._room = max(options.max_pods * _BYTES_A_POD, 1 << 29)

    def note(self, pod: PodRecord, attempt: Attempt) -> None:
        if self._options.explain:
            pod.annotations = {key: self._shared(text) for key, text in _annotate(attempt).items()}
        if (names := self.inspected(pod)) is not None:
            named = attempt.nodes.named
            chosen = [named[name] for name in names or named if name in named]
            pod.verdicts = attempt.verdicts(chosen)

    def inspected(self, pod: PodRecord) -> tuple[str, ...] | None:
        inspect = self._options.inspect
        for name in (pod.key, pod.full_name, pod.name) if inspect else ():
            if name in inspect:
                return inspect[name]
        return None

    def _shared(self, text: str) -> str:
        if text not in self._texts:
            self._room -= len(text)
            if self._room < 0:
                raise UsageError(
                    "the verdicts of --explain would take too much memory",
                    hint="ask for single pods with --explain-pod, or allow more with --max-pods",
                )
        return self._texts.setdefault(text, text)


def _annotate(attempt: Attempt) -> dict[str, str]:
    selected, nodes = attempt.node.name if attempt.node else None, attempt.nodes
    if len(nodes.named) <= LISTED_NODES:
        return annotations(attempt.verdicts(list(nodes.named.values())), selected)
    passed = int(np.count_nonzero(attempt.passed))
    counts = {PASSED: passed} if passed else {}
    if passed < len(nodes.named):
        counts |= attempt.reason_counts
    return annotations(attempt.verdicts(_telling_nodes(attempt)), selected, counts)


def _telling_nodes(attempt: Attempt) -> list[Node]:
    """The chosen node and the next best, or for a pod with none, one node for each reason."""
    if attempt.node is None:
        slots = [int(refused.argmax()) for _, refused in attempt.refusals if refused.any()]
        return [attempt.nodes.at[slot] for slot in dict.fromkeys(slots)]
    totals = np.where(attempt.passed, 0 if attempt.totals is None else attempt.totals, -1)
    nodes = [attempt.node]
    while len(nodes) <= RUNNERS_UP:
        totals[nodes[-1].slot] = -1
        if totals[slot := int(totals.argmax())] < 0:
            break
        nodes.append(attempt.nodes.at[slot])
    return nodes
