"""`skel query`"""

import gc
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing
from enum import StrEnum
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer

from skel.cli.trace_arguments import TIME_HELP, TraceArgument, open_traces
from skel.diagnostics import Diagnostic, Severity, Source
from skel.views.diagnostic import report
from skel.views.terminal import painter

if TYPE_CHECKING:
    from skel.edit.search import Match, Question, Scene

PANEL = "Look"


class Format(StrEnum):
    TABLE = "table"
    TEXT = "text"
    JSON = "json"
    JSONL = "jsonl"
    YAML = "yaml"
    CSV = "csv"


def command(
    trace: TraceArgument,
    selector: Annotated[
        str,
        typer.Argument(
            metavar="[SELECTOR]", help="A SKEL selector, or a path whose values to show."
        ),
    ] = "*",
    selects: Annotated[
        list[str] | None,
        typer.Option("--select", metavar="PATH", help="A path or expression to show. May repeat."),
    ] = None,
    jsonpaths: Annotated[
        list[str] | None,
        typer.Option("--jsonpath", metavar="EXPR", help="A JSONPath to show. May repeat."),
    ] = None,
    at: Annotated[
        str | None,
        typer.Option(metavar="TIME", help=f"Only the objects alive then. {TIME_HELP}"),
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(
            min=0, max=2**62, metavar="N", help="Stop after N matches.", show_default=False
        ),
    ] = None,
    form: Annotated[
        Format,
        typer.Option(
            "--format", metavar="FORMAT", help="`table`, `json`, `jsonl`, `yaml` or `csv`."
        ),
    ] = Format.TABLE,
) -> None:
    """List the applies and deletions that a selector matches.

    Example: `skel query trace.msgpack 'kind == "Deployment"' --select spec.replicas`
    """
    from msgspec import structs

    from skel.edit import search
    from skel.kube.times import parse_time

    parts = [Source("<selector>", selector), *(Source("--select", each) for each in selects or ())]
    question = search.parse_question(parts)
    extra = [search.jsonpath_column(Source("--jsonpath", each)) for each in jsonpaths or ()]
    columns = [*question.columns, *extra]
    whole = not columns and form in (Format.JSON, Format.JSONL, Format.YAML)
    question = structs.replace(question, columns=columns, whole=whole)
    gc.freeze()  # the collector need not walk the imported modules again and again
    with open_traces(trace) as (opened,):
        ts = None if at is None else parse_time(at, opened.start, "--at")
        scene = search.Scene(opened, opened.start, ts)
        with closing(scene.matches(question)) as matches:
            found = islice(matches, limit)
            if form in (Format.TABLE, Format.TEXT):
                _print_table(
                    scene, question, found if limit == 0 else _noted(scene, question, found)
                )
            else:
                from skel.views.query import WRITERS

                WRITERS[form](sys.stdout, columns, found)


def _print_table(scene: "Scene", question: "Question", matches: Iterable["Match"]) -> None:
    from skel.views.query import MatchTable

    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    table = MatchTable(question.columns, scene.start or 0, painter(sys.stdout), width)
    sys.stdout.writelines(f"{line}\n" for line in table.lines(matches))


def _noted(scene: "Scene", question: "Question", matches: Iterator["Match"]) -> Iterator["Match"]:
    """The matches, or a note that there is none, with the likely reason."""
    if first := next(matches, None):
        yield first
        yield from matches
        return
    from skel.edit.vocabulary import Vocabulary

    hint = Vocabulary(scene).hint(question) if sys.stderr.isatty() else None
    report(Diagnostic("nothing matches", hint=hint, severity=Severity.NOTE))
