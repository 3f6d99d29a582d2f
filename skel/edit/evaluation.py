"""Runs a script over one batch. Batches are independent here, so any process can take any."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import NamedTuple

from msgspec import Raw, ValidationError

from skel.edit.keys import key_of
from skel.edit.ownership import owned_flags
from skel.lang.machine import Machine, Outcome, open_object
from skel.lang.places import open_map
from skel.lang.script import Script
from skel.lang.subject import Lineage, Subject
from skel.lang.values import Fault
from skel.trace.raw import Batch, Piece, RawEvent
from skel.trace.reader import UNREADABLE, Trace
from skel.trace.writer import Packed, pack_events, pack_object


class Result(NamedTuple):
    """What the statements made of an object or a copy, before the trace is kept whole."""

    data: bytes | None
    """None if it is as the input has it."""
    key: bytes
    ts: int
    lineage: Lineage = ()
    shifted: bool = False
    dropped: bool = False


Fate = tuple[bytes, list[Result] | None]
"""An input object's identity and its results. None is short for being left as it was."""


class Edited(NamedTuple):
    events: list[RawEvent | Packed]
    objects: int
    changed: int


class Evaluator:
    def __init__(self, script: Script, trace: Trace, machine: Machine) -> None:
        self._trace = trace
        self._machine = machine
        self._effects = script.effects
        self._owned = owned_flags(trace) if script.effects.asks_owned else None

    def edit(self, number: int) -> Edited:
        """The batch after a script that needs no bookkeeping. This is the fast path."""
        batch, stage = self._trace.batch(number), self._machine.stages[0]
        owned = iter(self._owned[number]) if self._owned else None
        grows, deepens = self._effects.grows, self._effects.deepens
        subject, objects, changed = Subject(0), 0, 0
        try:
            for event in batch.events:
                subject.ts = event.ts
                for subject.deleted, side in ((False, event.applied), (True, event.deleted)):
                    objects += len(side)
                    for position, raw in enumerate(side):
                        try:
                            obj = open_map(raw)
                        except ValidationError:
                            obj = open_object(raw)
                        subject.raw = raw
                        if owned:
                            subject.owned = bool(next(owned))
                        if stage(obj, subject):
                            side[position] = Raw(pack_object(obj, deepens)) if grows else obj
                            changed += 1
        except (Fault, RecursionError) as fault:
            raise self._machine.error(fault, obj, subject) from None
        except UNREADABLE as error:
            raise self._trace.unreadable(batch, raw, error) from None
        if isinstance(batch.events[0], Piece):
            return Edited(list(batch.events), objects, changed)
        return Edited([pack_events(batch.events)], objects, changed)

    def fates(self, batch: Batch) -> Iterator[Fate]:
        """What becomes of each object of the batch, in order."""
        owned = iter(self._owned[batch.number]) if self._owned else repeat(0)
        machine, (stage, *later_stages) = self._machine, self._machine.stages
        try:
            for event in batch.events:
                for deleted, side in ((False, event.applied), (True, event.deleted)):
                    for raw in side:
                        origin, obj = key_of(raw), open_object(raw)
                        subject = Subject(event.ts, deleted, next(owned) == 1, raw)
                        if later_stages:
                            yield origin, self.results(machine.run(obj, subject), origin)
                        elif (changed := stage(obj, subject)) is False and not subject.shifted:
                            yield origin, None
                        else:
                            outcome = Outcome(obj, subject, bool(changed), changed is None)
                            yield origin, self.results([outcome], origin)
        except (Fault, RecursionError) as fault:
            raise machine.error(fault, obj, subject) from None
        except UNREADABLE as error:
            raise self._trace.unreadable(batch, raw, error) from None

    def results(self, outcomes: Iterable[Outcome], origin: bytes = b"") -> list[Result]:
        results = []
        for obj, subject, changed, dropped in outcomes:
            data = pack_object(obj, self._effects.deepens) if changed and not dropped else None
            key = origin if data is None else key_of(data)
            results.append(Result(data, key, subject.ts, subject.lineage, subject.shifted, dropped))
        return results
