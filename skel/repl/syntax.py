"""Cuts what is typed into tokens, whether or not it is finished or correct."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from skel.lang.builder import STATEMENTS

_TOKEN = re.compile(
    r"""(?P<string>"[^"]*"?|'[^']*'?)|(?P<comment>#[^\n]*)|(?P<word>[$@][\w]*|[\w-]+)"""
    r"""|(?P<sign>&&|\|\||[:=!<>]=|[=!]~|\S)"""
)
_OPENERS, _CLOSERS = ("(", "[", "{"), (")", "]", "}")
_LEADS_ON = frozenset(
    ["&&", "||", "|", ",", ":=", "==", "!=", "=~", "!~", "<=", ">=", "<", ">", "+"]
)
_BARE_COMMANDS = {"help": ":help", "?": ":help", "quit": ":quit", "exit": ":quit", "q": ":quit"}


class Token(NamedTuple):
    kind: str
    """`string`, `comment`, `word` or `sign`."""
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_open_string(self) -> bool:
        return self.kind == "string" and (len(self.text) < 2 or self.text[-1] != self.text[0])


class Form(Enum):
    NOTHING = auto()
    COMMAND = auto()
    STATEMENTS = auto()
    QUESTION = auto()


def tokens(text: str) -> Iterator[Token]:
    return (Token(str(found.lastgroup), found[0], found.start()) for found in _TOKEN.finditer(text))


def code_tokens(text: str) -> list[Token]:
    return [token for token in tokens(text) if token.kind != "comment"]


def as_command(text: str) -> str | None:
    """The command on this line, if it is one. A few are understood without their colon."""
    line = text.strip()
    return line if line.startswith(":") else _BARE_COMMANDS.get(line.removesuffix("()"))


def form_of(text: str) -> Form:
    if as_command(text):
        return Form.COMMAND
    words = [token.text for token in code_tokens(text)]
    if not any(word != ";" for word in words):
        return Form.NOTHING
    several = ";" in words[:-1]
    called = words[1:2] == ["("] and words[0] in STATEMENTS
    return Form.STATEMENTS if called or several else Form.QUESTION


def open_brackets(text: str) -> int:
    words = [token.text for token in code_tokens(text)]
    return sum(map(words.count, _OPENERS)) - sum(map(words.count, _CLOSERS))


def in_string(text: str) -> bool:
    return any(token.is_open_string for token in code_tokens(text))


def is_unfinished(text: str) -> bool:
    """Whether more lines are to come. A final `;` ends a statement, even a faulty one."""
    code = [] if as_command(text) else code_tokens(text)
    if not code or code[-1].text == ";":
        return False
    return code[-1].is_open_string or code[-1].text in _LEADS_ON or open_brackets(text) > 0


def left_open(text: str) -> str:
    """A short text that is unfinished in the same way, so that a long one is read only once."""
    last = code_tokens(text)[-1]
    ending = last.text[0] if last.is_open_string else "," if last.text in _LEADS_ON else "x"
    return "(" * open_brackets(text) + ending


def with_semicolon(text: str) -> str:
    """The statements with their last `;`, which may be left out at the prompt."""
    last = code_tokens(text)[-1]
    return f"{text[: last.end]};{text[last.end :]}" if last.text == ")" else text


def question_parts(text: str) -> list[str]:
    """The parts between top-level commas. Each is the whole text with the others blanked out.

    That way an error in one part has its true line and column.
    """
    code = code_tokens(text)
    end = code[-1].start if code[-1].text == ";" else len(text)
    cuts, depth = [-1], 0
    for token in code:
        depth += (token.text in _OPENERS) - (token.text in _CLOSERS)
        if token.text == "," and depth == 0:
            cuts.append(token.start)
    return [
        re.sub(r"[^\n]", " ", text[: first + 1]) + text[first + 1 : last]
        for first, last in zip(cuts, [*cuts[1:], end], strict=True)
    ]
