"""The comment that silences rules on one line of a script: `# skel: ignore[W0501]`."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from skel.diagnostics import Source, Span, UsageError
from skel.lang.parser import pieces
from skel.lint.finding import Finding
from skel.lint.rule import matching_rules

_COMMENT = re.compile(r"#\s*skel:\s*ignore\b\s*(?:\[([^\]]*)\])?")


class Silencer(NamedTuple):
    """A comment after code is for its own line. One alone on a line is for the next code."""

    span: Span
    words: list[str]
    line: int


def silencers(source: Source) -> Iterator[Silencer]:
    waiting: list[tuple[Span, list[str]]] = []
    for piece in pieces(source) if "skel:" in source.text else ():
        if piece.text[0] != "#":
            yield from (Silencer(span, words, piece.line) for span, words in waiting)
            waiting.clear()
        elif found := _COMMENT.search(piece.text):
            words = (found[1] or "").replace(",", " ").split()
            if piece.source_line[: piece.column - 1].strip():
                yield Silencer(piece, words, piece.line)
            else:
                waiting.append((piece, words))


def unsilenced(findings: Iterable[Finding], source: Source) -> Iterator[Finding]:
    silenced = set()
    for comment in silencers(source):
        for word in comment.words:
            with suppress(UsageError):  # a rule of its own reports this
                silenced |= {(comment.line, rule.code) for rule in matching_rules(word)}
    for finding in findings:
        here = finding.span and finding.span.source == source
        if not (here and (finding.line, finding.code) in silenced):
            yield finding
