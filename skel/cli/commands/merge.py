from typing import Annotated

import typer

from skel.cli.trace_arguments import NewTrace, open_traces, refuse_terminal, report_written
from skel.diagnostics import UsageError, counted

PANEL = "Make traces"


def command(
    traces: Annotated[list[str], typer.Argument(metavar="A B...", help="Two or more traces.")],
    output: NewTrace,
    align: Annotated[
        bool, typer.Option("--align", help="Move every trace to start when the first does.")
    ] = False,
    allow_clashes: Annotated[
        bool,
        typer.Option("--allow-clashes", help="Treat a name in several traces as one object."),
    ] = False,
) -> None:
    """Interleave traces by time. An object that two of them have is refused."""
    from skel.edit.merge import merge_traces

    if len(traces) < 2:
        raise UsageError("merge needs two or more traces")
    refuse_terminal(output)
    with open_traces(*traces) as opened:
        objects = merge_traces(opened, output, align=align, allow_clashes=allow_clashes)
    report_written(counted(objects, "object"), output)
