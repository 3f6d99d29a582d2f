"""The option of every command that changes a trace in place."""

from typing import Annotated

import typer

DEFAULT_HISTORY_LIMIT = 10

HistoryLimit = Annotated[
    int,
    typer.Option(
        "--revision-history-limit",
        min=0,
        max=1000,
        metavar="N",
        help="How many replaced versions of the trace to keep.",
    ),
]
