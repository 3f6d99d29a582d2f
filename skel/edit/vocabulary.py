"""The keys and values that a trace really has at a path, for completion and for hints."""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import closing
from typing import Any

from skel.diagnostics import SkelError, Source, nearest
from skel.edit.fields import format_path
from skel.edit.search import Question, Scene, column, wanted_texts
from skel.lang import nodes
from skel.lang.script import Query, Script

ELEMENTS = "[*]"
"""Stands among the keys of a place that holds a list."""

_MOST_WORDS = 50_000
_MOST_SECONDS = 3.0
_MOST_KEPT = 8

Word = str | int | float | bool | None
Words = Counter[tuple[type, Word]]
"""Counts by type and value, since `1` and `true` are one key of a Python map."""


class Vocabulary:
    """Each look-up reads the trace, so it finds even what only one object has.

    On a very large trace it gives what it has found after a few seconds.
    """

    def __init__(self, scene: Scene, after: Script | None = None) -> None:
        self._scene = scene
        self._after = after
        self._kept: dict[object, Words] = {}

    def keys(self, path: str, kind: str | None = None) -> Counter[str]:
        """The keys of the maps at `path`, with how often each is there."""
        found = self._gather(path, kind, _keys_in)
        return Counter({str(key): count for (_, key), count in found.items()})

    def values(self, path: str, kind: str | None = None, prefix: str = "") -> Words:
        """The scalars at `path`: at least those that hold `prefix`."""
        found = self._gather(path, kind, _scalar_in)
        if prefix and len(found) >= _MOST_WORDS:
            return self._gather(
                path, kind, lambda value: _scalar_in(value) if prefix in str(value) else ()
            )
        return found

    def hint(self, question: Question) -> str | None:
        """What may have been meant by a question that had no answer."""
        paths = [
            node
            for query in question.queries
            for node in (nodes.walk(query.node) if query.node else ())
            if isinstance(node, nodes.Path) and isinstance(node.root, nodes.Anchor | None)
        ]
        for path in paths[:3]:
            if hint := self._misspelt_key(path):
                return hint
        for path, text in list(wanted_texts(question.selector))[:3]:
            there = [word for _, word in self.values(_spelt(path)) if isinstance(word, str)]
            if text not in there and (close := closest(text, there)):
                return f'did you mean "{close}"?'
        return None

    def _misspelt_key(self, path: nodes.Path) -> str | None:
        for depth in reversed(range(len(path.steps))):
            step, above = path.steps[depth], _spelt(path, depth)
            if not (keys := self.keys(above)):
                continue
            if not isinstance(step, nodes.Key) or step.index is not None or step.name in keys:
                return None
            lead = "" if above == "@object" else f"{above}."
            if ELEMENTS in keys:
                return f"`{above}` is a list: write `{above}[*].{format_path([step.name])}`"
            if close := closest(step.name, keys):
                return f"did you mean `{lead}{format_path([close])}`?"
            if not lead and step.name in self.keys("metadata"):
                return f"did you mean `metadata.{step.name}`?"
            return f"no object has `{lead}{format_path([step.name])}`"
        return None

    def _gather(
        self, path: str, kind: str | None, words_in: Callable[[Any], Iterable[Word]]
    ) -> Words:
        if (key := (path, kind, words_in)) not in self._kept:
            found = self._read(path, kind, words_in)
            self._kept = dict(list(self._kept.items())[-_MOST_KEPT:]) | {key: found}
        return self._kept[key]

    def _read(
        self, path: str, kind: str | None, words_in: Callable[[Any], Iterable[Word]]
    ) -> Words:
        found: Words = Counter()
        deadline = time.monotonic() + _MOST_SECONDS
        try:
            selector = Query(Source("", f'kind == "{kind}"')) if kind else None
            asked = column(Source("", path), self._after)._replace(digest=words_in)
            with closing(self._scene.batches(Question(selector, [asked], valued=True))) as batches:
                for matches in batches:
                    found.update((type(word), word) for each in matches for word in each.values[0])
                    if len(found) >= _MOST_WORDS or time.monotonic() > deadline:
                        break
        except SkelError:  # half-typed text need not be a path
            pass
        return found


def closest(word: str, choices: Iterable[str]) -> str | None:
    """As `nearest`, but quick among many thousands of names."""
    low = word.lower()
    alike = [each for each in choices if abs(len(each) - len(word)) <= max(3, len(word) // 2)]
    if len(alike) > 2000:
        letters = set(low)
        alike = sorted(alike, key=lambda each: len(letters.symmetric_difference(each.lower())))
    return nearest(word, alike[:2000])


def _spelt(path: nodes.Path, depth: int | None = None) -> str:
    """The text of a path's first steps. Its own span may be that of a parameter."""
    text = f"@{path.root.name}" if isinstance(path.root, nodes.Anchor) else ""
    for step in path.steps[:depth]:
        text += step.span.text if step.span.text[0] == "[" or not text else f".{step.span.text}"
    return text if text[:1] not in ("", '"', "'") else f"@object.{text}".rstrip(".")


def _keys_in(value: Any) -> Iterable[Word]:
    if type(value) is dict:
        return [key for key in value if type(key) is str]
    return [ELEMENTS] if type(value) is list else ()


def _scalar_in(value: Any) -> Iterable[Word]:
    if type(value) is str:
        return [value] if len(value) <= 300 else ()
    return [value] if type(value) in (int, float, bool, type(None)) else ()
