from typing import Annotated

import typer

from skel.cli.lint_run import (
    AllOption,
    FindingsFormat,
    FormatOption,
    GenerateOption,
    SimkubeOption,
    StrictOption,
    run_lint,
)
from skel.diagnostics import UsageError

PANEL = "Check"


def command(
    words: Annotated[
        list[str], typer.Argument(metavar="[check] TRACE", help="The trace to check.")
    ],
    generate: GenerateOption = False,
    form: FormatOption = FindingsFormat.TEXT,
    strict: StrictOption = None,
    simkube: SimkubeOption = None,
    everything: AllOption = False,
) -> None:
    """Check a trace: `skel lint`, as skctl spells it."""
    import os

    from skel.lint.linter import Options

    if words[0] in ("explain", "print") and not os.path.exists(words[0]):
        raise UsageError(f"there is no `validate {words[0]}`", hint="use `skel explain [RULE]`")
    paths = words[1:] if words[0] == "check" else words
    if not paths:
        raise UsageError("`validate check` needs a trace")
    run_lint(paths, Options(strict=strict, simkube=simkube), form, generate, everything)
