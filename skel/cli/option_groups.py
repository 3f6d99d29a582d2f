"""Lets several commands take the same run of options, declared once."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

Command = Callable[..., None]


def with_groups(**groups: Callable[..., Any]) -> Callable[[Command], Command]:
    """Replace each named parameter of a command with the options that its function declares.

    The command is then called with what that function returns for them.
    """

    def decorate(command: Command) -> Command:
        members = {name: inspect.signature(make).parameters for name, make in groups.items()}
        parameters = [
            each.replace(kind=inspect.Parameter.KEYWORD_ONLY)
            for name, own in inspect.signature(command).parameters.items()
            for each in (members[name].values() if name in members else [own])
        ]

        @wraps(command)
        def run(**given: Any) -> None:
            for name, make in groups.items():
                given[name] = make(**{member: given.pop(member) for member in members[name]})
            command(**given)

        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate
