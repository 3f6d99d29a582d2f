"""Colours the input as it is typed."""

import re
from collections.abc import Callable, Iterator

from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.formatted_text.utils import split_lines
from prompt_toolkit.lexers import Lexer
from prompt_toolkit.styles import Style

from skel.lang.builder import STATEMENTS
from skel.repl.syntax import Token, tokens

# The terminal's own sixteen colours suit both light and dark backgrounds.
STYLE = Style.from_dict(
    {
        "prompt": "bold",
        "statement": "bold ansimagenta",
        "command": "bold ansimagenta",
        "function": "ansiblue",
        "variable": "ansicyan",
        "string": "ansigreen",
        "literal": "ansiyellow",
        "comment": "italic ansibrightblack",
        "operator": "bold",
    }
)

_LITERAL = re.compile(r"-?[0-9][0-9dhms]*|true|false|null")


class SkelLexer(Lexer):
    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        lines = list(split_lines(list(styled(document.text))))
        return lambda number: lines[number] if number < len(lines) else []


def styled(text: str) -> Iterator[tuple[str, str]]:
    """The whole text, in pieces with their styles."""
    if command := re.match(r"\s*:\S*", text):
        yield from (("class:command", command[0]), ("", text[command.end() :]))
        return
    done = 0
    for token in tokens(text):
        name = _class_of(token, text)
        yield from (("", text[done : token.start]), (name and f"class:{name}", token.text))
        done = token.end
    yield "", text[done:]


def _class_of(token: Token, text: str) -> str:
    if token.kind in ("string", "comment"):
        return token.kind
    if token.kind == "sign":
        return "" if token.text in ".,;()[]{}" else "operator"
    if token.text[0] in "$@":
        return "variable"
    if text[token.end : token.end + 1] == "(":
        return "statement" if token.text in STATEMENTS else "function"
    if re.search(r"[^\d\s]\.$", text[max(0, token.start - 2) : token.start]):
        return ""
    return "literal" if _LITERAL.fullmatch(token.text) else "operator" * (token.text == "in")
