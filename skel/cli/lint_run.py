"""What `skel lint` and `skel validate` share: their options, and showing the result."""

import sys
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from skel.diagnostics import UsageError

if TYPE_CHECKING:
    from skel.lint.linter import Options


class FindingsFormat(StrEnum):
    TEXT = "text"
    TABLE = "table"
    JSON = "json"
    SARIF = "sarif"
    GITHUB = "github"


FormatOption = Annotated[
    FindingsFormat,
    typer.Option("--format", metavar="FORMAT", help="`text`, `json`, `sarif` or `github`."),
]
GenerateOption = Annotated[
    bool,
    typer.Option(
        "--generate-skel",
        help="Print a script that mends what was found. The findings go to standard error.",
    ),
]
StrictOption = Annotated[
    bool | None,
    typer.Option("--strict/--no-strict", show_default=False, help="Exit 1 on a warning too."),
]
AllOption = Annotated[
    bool, typer.Option("--all", help="List every finding, without grouping repeats.")
]
SimkubeOption = Annotated[
    bool | None,
    typer.Option(
        "--simkube/--no-simkube",
        show_default=False,
        help="Make an error of what only SimKube cannot take.",
    ),
]


def run_lint(
    paths: list[str],
    options: "Options",
    form: FindingsFormat,
    generate: bool = False,
    everything: bool = False,
) -> None:
    from msgspec import structs

    from skel.lint.finding import TraceFix
    from skel.lint.fix_script import fix_script
    from skel.lint.linter import lint_targets
    from skel.trace.inplace import Change
    from skel.views import finding_formats
    from skel.views.findings import print_text, summary
    from skel.views.history import report_kept
    from skel.views.terminal import progress_bar

    as_text = form in (FindingsFormat.TEXT, FindingsFormat.TABLE)
    if generate and not as_text:
        raise UsageError(f"--generate-skel prints a script, so it cannot go with --format {form}")
    changes: list[Change] = []
    try:
        with progress_bar("checking") as progress:
            watched = structs.replace(options, progress=progress, on_change=changes.append)
            report = lint_targets(paths, watched)
    finally:  # a file that was mended stays so, even if a later one stops the run
        for change in changes:
            report_kept(change)
    if generate:
        mendable = [
            file.file
            for file in report.files
            if any(isinstance(finding.fix, TraceFix) for finding in file.findings)
        ]
        if len(mendable) > 1:
            message = f"a script mends one trace, but {len(mendable)} have something to mend"
            raise UsageError(message, hint=f"give one at a time, such as {mendable[0]}")
        sys.stdout.write(fix_script(report.findings))
    if as_text:
        print_text(report, sys.stderr if generate else sys.stdout, everything)
    elif form is FindingsFormat.JSON:
        finding_formats.print_findings_json(report)
    elif form is FindingsFormat.SARIF:
        finding_formats.print_sarif(report)
    else:
        finding_formats.print_github(report)
    sys.stdout.flush()
    if as_text or form is FindingsFormat.GITHUB:
        print(summary(report, offer_all=as_text and not everything), file=sys.stderr)
    if report.failed:
        raise typer.Exit(1)
