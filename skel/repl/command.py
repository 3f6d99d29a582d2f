"""What a `:command` is."""

from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import NamedTuple

from msgspec import Struct

from skel.repl.console import Console
from skel.repl.session import Session


class Takes(Enum):
    """What to complete after the command's name."""

    WORD = auto()
    FILE = auto()
    OBJECT = auto()


class Call(NamedTuple):
    session: Session
    console: Console
    commands: Mapping[str, "Command"]
    arguments: list[str]
    force: bool
    """The name was followed by `!`: do it without asking."""
    failed_line: int | None
    """The first piped line that failed, after which the edit may be incomplete."""


class Command(Struct, frozen=True):
    name: str
    usage: str
    summary: str
    run: Callable[[Call], None]
    counts: range = range(1)
    """How many arguments it may have."""
    takes: Takes = Takes.WORD
    words: Callable[[], Mapping[str, str]] = dict
    """Its options and fixed arguments, each with a note."""
    details: str = ""


class Quit(Exception):
    """Ends the session."""
