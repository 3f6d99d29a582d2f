"""What a running script knows about the entry in hand, besides the object itself."""

from typing import Any

from msgspec import Struct

from skel.lang.values import Fault, describe, exact

MAX_COPIES = 100_000

Lineage = tuple[tuple[int, int], ...]
"""For a copy, the stage and number of each `clone` that led to it. Empty for an original."""


class Subject(Struct, gc=False):
    ts: int
    deleted: bool = False
    owned: bool = False
    raw: Any = None
    """The object's bytes in the input, if it came from there."""
    copy: int = 0
    lineage: Lineage = ()
    shifted: bool = False
    """A `shift` selected it, even if by nothing."""
    copies: int = 0
    """How many copies the `clone` that ends this stage asks for."""


def check_time(ts: Any) -> int:
    if type(ts) is not int:
        raise Fault(f"a time is a duration or a whole number of seconds, not {describe(ts)}")
    if not -(2**63) <= ts < 2**63:
        raise Fault("the time is out of range")
    return ts


def shift(subject: Subject, seconds: int) -> bool:
    subject.ts = check_time(subject.ts + seconds)
    subject.shifted = True
    return seconds != 0


def order_copies(subject: Subject, count: Any) -> bool:
    number = exact(count)
    if number is None or number.denominator != 1 or not 0 <= number <= MAX_COPIES:
        wanted = f"a whole number from 0 to {MAX_COPIES:,}"
        raise Fault(f"the number of copies must be {wanted}, not {describe(count)}")
    subject.copies = int(number)
    return number > 0
