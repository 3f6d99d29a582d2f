"""Reads the documents of a YAML or JSON file of any size, and remembers where each stood.

A small file is parsed whole. A large one is cut into documents, and a large document's lists into
their items, so that neither a long stream nor a dump of a whole cluster is ever in memory.
"""

import codecs
import gzip
import io
import json
import os
import re
import zlib
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from skel.diagnostics import InputError, Source, Span
from skel.interop.spool import Spool, SpooledList
from skel.kube.documents import load_documents
from skel.text import decode_source, encoding_of, reason
from skel.trace.forms import GZIP_MAGIC, Encoding, sniff_encoding
from skel.trace.storage import Location, open_input

WHOLE_BYTES = 4 << 20
_MAX_VALUE_CHARACTERS = 64 << 20

_SPACE = re.compile(r"\s*")
_DOCUMENT_START = re.compile(r"---(\s|$)")
_ANCHOR = re.compile(r"[-:,\[] +&[\w-]+(\s|$)")
_LIST_KEY = re.compile(r"(\w+):\s*")
_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\\n]|\\.)*"|//[^\n]*|/\*.*?\*/|,(?=\s*[]}])', re.S)


class Place(NamedTuple):
    """A value in a file: the path to it in a document that starts `skipped` lines into the file."""

    document: Span
    skipped: int = 0
    path: tuple[str | int, ...] = ()

    def at(self, *steps: str | int) -> "Place":
        return Place(self.document, self.skipped, (*self.path, *steps))

    def error(self, message: str, hint: str | None = None) -> InputError:
        from skel.kube.yamlio import locate

        span = self.document
        margin = "\n" * (self.skipped + span.line - 1) + " " * (span.column - 1)
        source = Source(span.source.name, margin + span.source.text[span.start :])
        found = locate(source, self.path) if self.path else None
        if found is None or not found.end:
            found = Span(source, len(margin), len(margin) + 1)
        return InputError(message, found, hint)


def items_of(value: Any, place: Place) -> Iterator[tuple[Any, Place]]:
    """The items of a list from `read_documents`, each with its place. Null has none."""
    if isinstance(value, SpooledList):
        for item, name, text, skipped in value:
            yield item, Place(Span(Source(name, text), 0, 1), skipped)
    elif isinstance(value, list):
        yield from ((item, place.at(number)) for number, item in enumerate(value))
    elif value is not None:
        raise place.error(f"`{place.path[-1]}` must be a list")


def read_documents(location: Location, spool: Spool) -> Iterator[tuple[Any, Place]]:
    """Each document that is not empty. A long list in one comes as a `SpooledList`."""
    name = "<stdin>" if location == "-" else os.fspath(location)
    try:
        with open_input(location) as opened:
            file: Any = opened
            if file.peek(2).startswith(GZIP_MAGIC):
                file = gzip.GzipFile(fileobj=file)
            head = file.read(WHOLE_BYTES)
            encoding = sniff_encoding(head[:4096])
            if encoding is Encoding.MSGPACK:
                raise already_a_trace(name)
            if encoding is None:
                raise InputError(f"{name} is not YAML or JSON: it holds binary data")
            if len(head) < WHOLE_BYTES:
                yield from _parse(decode_source(head, name), 0)
            elif encoding is Encoding.JSON:
                yield from _JsonStream(_blocks(head, file, name), name, spool).documents()
            else:
                yield from _yaml_stream(_lines(_blocks(head, file, name)), name, spool)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {name}: {reason(error)}") from None


def already_a_trace(name: str) -> InputError:
    hint = "`skel convert` changes a trace's form, and `skel merge` joins traces"
    return InputError(f"{name} is a trace already", hint=hint)


def _parse(source: Source, skipped: int) -> list[tuple[Any, Place]]:
    if source.text.lstrip()[:1] in ("{", "[", "/") and (bare := _without_comments(source)):
        source = bare
    try:
        return [(value, Place(span, skipped)) for value, span in load_documents(source)]
    except InputError as error:
        found = error.diagnostic
        if not skipped or found.span is None:
            raise
        moved = Source(source.name, "\n" * skipped + source.text)
        span = Span(moved, found.span.start + skipped, found.span.end + skipped)
        raise InputError(found.message, span, found.hint) from None


def _without_comments(source: Source) -> Source | None:
    """JSON as editors allow it, with blanks for its comments. None if the text is not that."""

    def blank(found: re.Match[str]) -> str:
        return found[0] if found[0][0] == '"' else re.sub(".", " ", found[0])

    if not re.search(r"(?<![:\w])/[/*]", source.text):
        return None
    # The second pass finds a trailing comma that a comment followed.
    text = _STRING_OR_COMMENT.sub(blank, _STRING_OR_COMMENT.sub(blank, source.text))
    try:
        json.JSONDecoder().raw_decode(text.lstrip())
    except (ValueError, RecursionError):
        return None
    return Source(source.name, text)


def _blocks(head: bytes, file: IO[bytes], name: str) -> Iterator[str]:
    """The text, with `\\n` line ends."""
    encoding = encoding_of(head)
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), True)
    line, data = 1, head
    while True:
        try:
            text = decoder.decode(data, not data)
        except UnicodeDecodeError as error:
            line += error.object[: error.start].count(b"\n")
            message = f"{name}:{line}: byte 0x{error.object[error.start]:02x} is not valid text"
            raise InputError(message, hint="save the file as UTF-8") from None
        yield text
        if not data:
            return
        line, data = line + text.count("\n"), file.read(WHOLE_BYTES)


def _lines(blocks: Iterator[str]) -> Iterator[str]:
    rest = ""
    for block in blocks:
        *whole, rest = (rest + block).split("\n")
        yield from (line + "\n" for line in whole)
    yield rest


def _yaml_stream(lines: Iterator[str], name: str, spool: Spool) -> Iterator[tuple[Any, Place]]:
    """Cuts at `---`, and before each `- ` in the first column of a list that a top key holds."""
    document: list[str] = []
    item: list[str] = []
    lists: dict[str, SpooledList] = {}
    first, key, anchors = 0, None, False

    def finish_document() -> Iterator[tuple[Any, Place]]:
        for value, place in _parse(Source(name, "".join(document)), first):
            for listed, items in lists.items() if isinstance(value, dict) else ():
                for rest in value[listed] if isinstance(value.get(listed), list) else ():
                    items.append((rest, name, "", first))
                value[listed] = items
            yield value, place

    def finish_item(end: int) -> None:
        text, skipped = " " + "".join(item)[1:], end - len(item)
        found = _parse(Source(name, text), skipped)
        lists.setdefault(str(key), spool.new_list()).append(
            (found[0][0] if found else None, name, text, skipped)
        )
        document.append("\n" * len(item))
        item.clear()

    number = -1
    for number, line in enumerate(lines):
        starts_item = line.startswith(("- ", "-\n"))
        margin = line[:1] not in (" ", "\n", "#", "")
        if item and margin:
            finish_item(number)
        if _DOCUMENT_START.match(line) and not (document and document[-1].startswith("%")):
            yield from finish_document()
            document, lists, first, anchors = [], {}, number, False
        if margin and not starts_item:
            key = found[1] if (found := _LIST_KEY.fullmatch(line)) else None
        if "&" in line and _ANCHOR.search(line):  # later items may need it, so they stay together
            anchors = True
            document += item
            item.clear()
        (item if item or (starts_item and key and not anchors) else document).append(line)
    if item:
        finish_item(number + 1)
    yield from finish_document()


class _JsonStream:
    """A run of JSON values, read through a window that slides over the text."""

    def __init__(self, blocks: Iterator[str], name: str, spool: Spool) -> None:
        self._blocks = blocks
        self._name = name
        self._spool = spool
        self._decode = json.JSONDecoder().raw_decode
        self._text = ""
        self._at = 0
        self._line = 0

    def documents(self) -> Iterator[tuple[Any, Place]]:
        while first := self._peek():
            line = self._line
            value, text = self._value(first in "{[")
            value = value if text else self._large(first)
            yield value, Place(Span(Source(self._name, text), 0, 1), line)

    def _more(self) -> bool:
        block = next(self._blocks, None)
        if block is not None:
            self._text, self._at = self._text[self._at :] + block, 0
        return block is not None

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _peek(self) -> str:
        while True:
            space = _SPACE.match(self._text, self._at)
            self._advance(space.end() if space else self._at)
            if self._at < len(self._text) or not self._more():
                return self._text[self._at : self._at + 1]

    def _take(self, allowed: str) -> str:
        found = self._peek()
        if not found or found not in allowed:
            raise self._fault(f"expecting `{allowed[0]}`" if found else "the text ends too early")
        self._at += 1
        return found

    def _value(self, only_small: bool = False) -> tuple[Any, str]:
        """The next value and its text. With `only_small`, a large one is left, and has no text."""
        self._peek()
        while True:
            size = len(self._text) - self._at
            try:
                value, end = self._decode(self._text, self._at)
            except json.JSONDecodeError as error:
                if only_small and size >= WHOLE_BYTES // 2:
                    return None, ""
                at = error.pos - self._at
                cut = "\n" not in self._text[error.pos :]
                if cut and size < _MAX_VALUE_CHARACTERS and self._more():
                    continue
                self._advance(self._at + at)
                problem = error.msg[0].lower() + error.msg[1:].removesuffix(" at")
                raise self._fault(problem if at < size else "the text ends too early") from None
            except (RecursionError, ValueError):
                raise self._fault("a value is nested too deeply or has too many digits") from None
            if end < len(self._text) or not self._more():  # a number may go on
                text = self._text[self._at : end]
                self._advance(end)
                return value, text

    def _large(self, first: str) -> Any:
        closer = "]" if first == "[" else "}"
        whole: Any = self._spool.new_list() if first == "[" else {}
        self._take(first)
        more = self._peek() != closer or not self._take(closer)
        while more:
            self._peek()
            line = self._line
            value, text = self._value()
            if first == "[":
                whole.append((value, self._name, text, line))
            elif isinstance(value, str):
                self._take(":")
                whole[value] = self._large("[") if self._peek() == "[" else self._value()[0]
            else:
                raise self._fault("expecting property name enclosed in double quotes")
            more = self._take("," + closer) == ","
        return whole

    def _fault(self, problem: str) -> InputError:
        rest = self._text[self._at : self._at + 200]
        place = Place(Span(Source(self._name, rest), 0, 1), self._line)
        return place.error(f"invalid JSON: {problem}")
