"""`skel fmt`"""

import sys
from typing import Annotated

import typer

from skel.cli.trace_arguments import Report, ReportFormat
from skel.diagnostics import SkelError, counted
from skel.views.diagnostic import report
from skel.views.terminal import print_json
from skel.views.text import printable

PANEL = "Check"


def command(
    paths: Annotated[
        list[str],
        typer.Argument(metavar="PATH...", help="Scripts, folders, or `-` to format a pipe."),
    ],
    check: Annotated[
        bool, typer.Option("--check", help="Change nothing; exit 1 if a script would change.")
    ] = False,
    form: ReportFormat = Report.TEXT,
) -> None:
    """Lay scripts out in the standard way."""
    from skel.folders import expand_folders

    outcomes: dict[str, list[str]] = {"changed": [], "unchanged": [], "failed": []}
    for path in expand_folders(paths, (".skel",)):
        try:
            outcomes["changed" if _format(path, check) else "unchanged"].append(path)
        except SkelError as error:
            report(error.diagnostic)
            outcomes["failed"].append(path)
    changed, verb = outcomes["changed"], "would reformat" if check else "reformatted"
    if form is Report.JSON and (check or "-" not in paths):
        print_json(outcomes)
    elif check or "-" not in paths:
        for path in changed:
            print(f"{verb} {printable(path)}")
        rest = f"{len(outcomes['unchanged']):,} already formatted"
        print(f"{verb} {counted(len(changed), 'script')}, {rest}", file=sys.stderr)
    raise typer.Exit(2 if outcomes["failed"] else int(check and bool(changed)))


def _format(path: str, check: bool) -> bool:
    """Format one script, and say whether that changes it."""
    from skel.lang.formatter import format_script
    from skel.lang.parser import MAX_SCRIPT_BYTES
    from skel.text import decode_source, read_bytes
    from skel.trace.storage import atomic_output

    old = read_bytes(path, MAX_SCRIPT_BYTES)
    new = format_script(decode_source(old, "<stdin>" if path == "-" else path)).encode()
    if not check and (new != old or path == "-"):
        with atomic_output(path) as file:
            file.write(new)
    return new != old
