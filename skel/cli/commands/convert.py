from typing import Annotated

import typer

from skel.cli.trace_arguments import open_traces, refuse_terminal, report_written
from skel.trace.forms import Encoding, form_for_name

PANEL = "Make traces"


def command(
    source: Annotated[str, typer.Argument(metavar="IN", help="A trace in any form, or `-`.")],
    output: Annotated[
        str, typer.Argument(metavar="OUT", help="Named .json or .yaml for text; .gz adds gzip.")
    ],
    version: Annotated[
        int | None,
        typer.Option(
            "--trace-version",
            min=1,
            max=3,
            metavar="N",
            help="The format version to write: 1, 2 or 3.",
            show_default="that of IN",
        ),
    ] = None,
    encoding: Annotated[
        Encoding | None, typer.Option("--format", help="The form, whatever OUT is named.")
    ] = None,
) -> None:
    """Convert a trace between msgpack, JSON and YAML, or between versions."""
    from skel.edit.convert import convert_trace

    form = form_for_name(output)
    form = form._replace(encoding=encoding or form.encoding)
    if form.encoding is Encoding.MSGPACK:
        refuse_terminal(output)
    with open_traces(source) as (trace,):
        warnings = convert_trace(trace, output, form, version)
    report_written(f"version {version or trace.version} as {form.encoding}", output, warnings)
