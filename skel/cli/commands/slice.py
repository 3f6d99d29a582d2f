from typing import Annotated

import typer

from skel.cli.trace_arguments import (
    TIME_HELP,
    NewTrace,
    TraceArgument,
    open_traces,
    refuse_terminal,
    report_written,
)
from skel.diagnostics import counted

PANEL = "Make traces"


def command(
    trace: TraceArgument,
    output: NewTrace,
    start: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help=TIME_HELP, show_default="start")
    ] = None,
    end: Annotated[
        str | None,
        typer.Option("--to", metavar="TIME", help="The last time kept.", show_default="end"),
    ] = None,
) -> None:
    """Cut a window of time out of a trace.

    What was alive at the window's start becomes the first event, and the recorded runs
    of pods are clipped to the window.
    """
    from skel.edit.slice import slice_trace
    from skel.kube.times import parse_time

    refuse_terminal(output)
    with open_traces(trace) as (opened,):
        first = None if start is None else parse_time(start, opened.start, "--from")
        last = None if end is None else parse_time(end, opened.start, "--to")
        objects = slice_trace(opened, output, first, last)
    report_written(counted(objects, "object"), output)
