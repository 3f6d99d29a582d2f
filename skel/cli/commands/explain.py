from enum import StrEnum
from typing import Annotated

import typer

PANEL = "Check"


class RulesFormat(StrEnum):
    TEXT = "text"
    TABLE = "table"
    JSON = "json"
    MARKDOWN = "markdown"


def command(
    rule: Annotated[
        str | None,
        typer.Argument(metavar="[RULE]", help="A code or a name. Without one, list them all."),
    ] = None,
    form: Annotated[
        RulesFormat,
        typer.Option("--format", metavar="FORMAT", help="`text`, `json` or `markdown`."),
    ] = RulesFormat.TEXT,
) -> None:
    """Explain one of the linter's rules."""
    from skel.lint.rule import matching_rules
    from skel.views import rules
    from skel.views.terminal import print_json

    found = matching_rules("all" if rule is None else rule)
    if form is RulesFormat.JSON:
        print_json({"rules": list(map(rules.as_json, found))})
    elif form is RulesFormat.MARKDOWN:
        print(rules.markdown(found))
    else:
        print("\n\n".join(map(rules.explanation, found)) if rule else rules.listing())
