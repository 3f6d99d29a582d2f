"""What a plugin is given, and what it gives back. Each call covers every node at once."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol

import numpy as np

from skel.sim.scheduler.census import Group
from skel.sim.scheduler.nodes import Mask, Slots, Values
from skel.sim.scheduler.pods import Cohort

MAX_SCORE = 100

Needs = tuple[tuple[str, int, str], ...]
"""Each resource that must be free on a node, how much, and the reason given if it is not."""


class Depends(Enum):
    """What a rule's answer for a node can change with."""

    ON_NODE = auto()
    """Only the node itself: its labels, taints and name."""
    ON_ROOM = auto()
    """The pods on that node."""
    ON_TOPOLOGY = auto()
    """Pods anywhere."""


class Rule(NamedTuple):
    """One condition of a filter: the nodes that pass, and the reason given for the rest.

    `eviction_helps` says where evicting pods could make a node pass. A failure may end when a pod
    joins the group `arrivals`, or leaves the group `departures`.
    """

    reason: str
    passed: Mask
    depends: Depends = Depends.ON_NODE
    eviction_helps: bool | Mask = False
    arrivals: Group | None = None
    departures: Group | None = None


class Feasible:
    """The nodes that passed every filter, in order of slot."""

    def __init__(self, mask: Mask) -> None:
        self.slots: Slots = mask.nonzero()[0]
        self.count = count = len(self.slots)
        self._is_prefix = not count or self.slots[-1] == count - 1
        self._domains: dict[int, tuple[Slots, int, Slots]] = {}

    def of(self, column: Any) -> Any:
        """The entries of a column that belong to these nodes. Do not write to them."""
        return column[: self.count] if self._is_prefix else column.take(self.slots, mode="wrap")

    def domains(self, codes: Slots) -> tuple[Slots, int]:
        """The codes of these nodes, and how many different ones they are."""
        found = self._domains.get(id(codes))
        if found is None:
            own = self.of(codes)
            found = self._domains[id(codes)] = own, int(np.count_nonzero(np.bincount(own))), codes
        return found[0], found[1]


class Scores(NamedTuple):
    """For each feasible node, or as one number for all: before and after normalising to 0-100."""

    raw: Values | int
    normalised: Values | int


class Filter(Protocol):
    def filter(self, pod: Cohort) -> Sequence[Rule] | None:
        """The rules in the order in which they are tried, or None if the plugin has no say."""


class Scorer(Protocol):
    def score(self, pod: Cohort, feasible: Feasible) -> Scores | None:
        """None if the plugin has no say."""


def share_of_highest(raw: Values) -> Values | int:
    """`100 * raw / max`, truncated, or 0 if all are 0."""
    highest = raw.max()
    return np.floor(raw * MAX_SCORE / highest) if highest else 0
