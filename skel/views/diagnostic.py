"""Draws a diagnostic: message, place, source line, caret and fix."""

import sys
import unicodedata

from skel.diagnostics import Diagnostic, Severity, SkelError, Span
from skel.text import reason
from skel.views.terminal import Paint, painter, plain
from skel.views.text import printable

SEVERITY_STYLES = {Severity.ERROR: "red", Severity.WARNING: "yellow", Severity.NOTE: "blue"}
_WINDOW = 70


def render_diagnostic(diagnostic: Diagnostic, paint: Paint = plain) -> str:
    style = SEVERITY_STYLES[diagnostic.severity]
    label = f"{diagnostic.severity}[{diagnostic.code}]" if diagnostic.code else diagnostic.severity
    lines = [f"{paint(label, style)}: {paint(printable(diagnostic.message), 'bold')}"]
    hint = printable(diagnostic.hint or "")
    gutter = " "
    if span := diagnostic.span:
        gutter = " " * len(str(span.line))
        before, marked, after = _excerpt(span)
        caret = " " * _width(before) + paint("^" * max(1, _width(marked)), style)
        if hint and _width(before + marked + hint) < 75:
            caret, hint = f"{caret} {hint}", ""
        lines += [
            f"{gutter}--> {printable(str(span))}",
            f"{gutter} |",
            f"{span.line} | {before}{marked}{after}",
            f"{gutter} | {caret}",
        ]
    lines += [f"{gutter} = {printable(note)}" for note in diagnostic.notes]
    if hint:
        lines.append(f"{gutter} = help: {hint}")
    return "\n".join(lines)


def describe(error: Exception) -> Diagnostic:
    """What to tell the user about any error."""
    if isinstance(error, SkelError):
        return error.diagnostic
    if isinstance(error, OSError):
        return Diagnostic(f"{error.filename}: {reason(error)}" if error.filename else reason(error))
    if isinstance(error, MemoryError):
        return Diagnostic("out of memory")
    hint = "this is a bug in skel; run again with --debug for the traceback"
    return Diagnostic(f"unexpected {type(error).__name__}: {error}", hint=hint)


def report(diagnostic: Diagnostic) -> None:
    print(render_diagnostic(diagnostic, painter(sys.stderr)), file=sys.stderr)


def warn(message: str) -> None:
    report(Diagnostic(message, severity=Severity.WARNING))


def _excerpt(span: Span) -> tuple[str, str, str]:
    """The source line before, in and after the span, cut down if it is long."""
    line, start = span.source_line, span.column - 1
    end = start + min(span.end - span.start, _WINDOW)
    before, marked, after = line[:start], line[start:end], line[end:]
    if len(line) > _WINDOW + 30:
        before = before if len(before) <= 40 else "..." + before[-37:]
        after = after if len(after) <= 30 else after[:27] + "..."
    before, marked, after = (printable(p.replace("\t", "    ")) for p in (before, marked, after))
    return before, marked, after


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
    )
