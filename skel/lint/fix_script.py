"""Writes the script that mends a trace's findings, and nothing else in it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache

from skel.diagnostics import Source, UsageError, counted
from skel.kube.problem import path_text
from skel.kube.templates import STANDARD_TEMPLATES, Location
from skel.lang.formatter import format_script
from skel.lang.parser import MAX_SCRIPT_BYTES
from skel.lint.finding import During, Finding, Scope, TraceFix
from skel.lint.rule import matching_rules
from skel.lint.trace_rule import Seen

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
LAST_APPLIED_PATH = f'metadata.annotations."{LAST_APPLIED}"'

_PLAIN = re.compile(r"[ !#-~]*")

_Conditions = tuple[str, ...]


def fix_script(findings: Iterable[Finding]) -> str:
    """The script for one trace's findings. With none that has a fix, it is only a comment."""
    by_rule: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        if isinstance(finding.fix, TraceFix):
            by_rule[finding.code].append(finding)
    parts = []
    # Safe fixes go first: they may name an element by its index, which a removal would shift.
    for code in sorted(by_rule, key=lambda code: (not by_rule[code][0].safe, code[1:])):
        (rule,) = matching_rules(code)
        unsafe = "" if by_rule[code][0].safe else " (unsafe fix)"
        found = counted(len(by_rule[code]), "finding")
        comment = f"# {code} {rule.name}, {found}{unsafe}"
        parts.append("\n".join([comment, *_statements(by_rule[code])]) + "\n")
    text = "\n".join(parts) or "# Nothing was found that a script can mend.\n"
    if len(text) <= MAX_SCRIPT_BYTES:
        text = format_script(Source("<fixes>", text))
    if len(text) > MAX_SCRIPT_BYTES:
        hint = "mend one rule at a time with --select, or use a script of `skel stdlib`"
        raise UsageError("the fixes need a script larger than a script may be", hint=hint)
    return text


def spelt(path: Location) -> str | None:
    """A path for a statement's template, or None if a script cannot safely spell it."""
    if all(isinstance(step, int) or _PLAIN.fullmatch(step) for step in path):
        return literally(path_text(path))
    return None


def for_template(seen: Seen, path: Location, statements: tuple[str, ...]) -> tuple[str, ...]:
    """Spells `PODSPEC` and `CONTAINERS` so that they reach only the template that holds `path`."""
    spec = None
    if seen.gvk not in STANDARD_TEMPLATES:
        template = max((at for at, _ in seen.templates if path[: len(at)] == at), key=len)
        spec = spelt((*template, "spec"))
    return _filled_in(statements, spec)


@lru_cache(maxsize=1024)  # so that a million findings share a few texts
def _filled_in(statements: tuple[str, ...], spec: str | None) -> tuple[str, ...]:
    words = {"PODSPEC": spec or "@podspec", "CONTAINERS": f"{spec}.*[*]" if spec else "@containers"}
    return tuple(re.sub("|".join(words), lambda word: words[word[0]], each) for each in statements)


def literally(text: str) -> str:
    """The text as part of a statement's template."""
    return text.replace("{", "{{").replace("}", "}}")


def among(path: str, texts: Collection[str]) -> str:
    """A test that the path holds one of the texts, which cannot break out of their quotes."""
    if all(map(_PLAIN.fullmatch, texts)):
        quoted = [f'"{text}"' for text in sorted(texts)]
        return f"{path} == {quoted[0]}" if len(quoted) == 1 else f"{path} in [{', '.join(quoted)}]"
    escaped = (re.sub(r"[^-A-Za-z0-9]", _regex_escape, text) for text in sorted(texts))
    return rf'{path} =~ "\A(?:{"|".join(escaped)})\Z"'


def _regex_escape(found: re.Match[str]) -> str:
    point = ord(found[0])
    return f"\\x{point:02x}" if point < 256 else f"\\U{point:08x}"


class _Named:
    """Fills in `{named:PATH}`."""

    def __init__(self, names: Collection[str]) -> None:
        self.names = names

    def __format__(self, path: str) -> str:
        return among(path, self.names)


def _statements(findings: list[Finding]) -> list[str]:
    # Findings first share a statement by name, and then across namespaces.
    groups: dict[tuple[TraceFix, str, str, str], list[Finding]] = defaultdict(list)
    for finding in findings:
        assert isinstance(finding.fix, TraceFix) and finding.object
        api_version, kind, namespace, _ = finding.object
        namespace = "" if finding.fix.scope is Scope.KIND else namespace
        groups[finding.fix, api_version, kind, namespace].append(finding)
    names: dict[tuple[tuple[str, ...], _Conditions, str | None, _Conditions], set[str]] = {}
    for (fix, api_version, kind, namespace), group in groups.items():
        kinds: _Conditions = among("apiVersion", [api_version]), among("kind", [kind])
        where = None if fix.scope is Scope.KIND else namespace
        for closely in _narrowings(fix.scope, group):
            narrowing = (*closely, *_times(fix.during))
            names.setdefault((fix.statements, kinds, where, narrowing), set()).add(fix.name)
    namespaces = defaultdict(list)
    for (statements, kinds, where, narrowing), named in names.items():
        key = statements, kinds, narrowing, frozenset(named), where and "named"
        namespaces[key].append(where)
    texts: dict[str, int] = {}
    for (statements, kinds, narrowing, all_named, _), places in namespaces.items():
        objects = " && ".join([*kinds, *_in_namespaces(places), *narrowing])
        for position, statement in enumerate(statements, -len(statements)):
            texts[statement.format(objects=objects, named=_Named(all_named))] = position
    # A fix's last statement takes out what the others test, so the last ones all go at the end.
    return sorted(texts, key=texts.__getitem__)


def _in_namespaces(namespaces: list[str | None]) -> list[str]:
    if namespaces == [None]:
        return []
    if namespaces == [""]:
        return ['!(metadata.namespace =~ ".")']
    return [among("metadata.namespace", list(filter(None, namespaces)))]


def _times(during: During) -> list[str]:
    if during.first is not None and during.first == during.last:
        return [f"@t == {during.first}"]
    bounds = zip((">=", "<="), during, strict=True)
    return [f"@t {sign} {ts}" for sign, ts in bounds if ts is not None]


def _narrowings(scope: Scope, group: list[Finding]) -> Iterator[_Conditions]:
    def named(findings: list[Finding]) -> str:
        names = {each.object.name for each in findings if each.object}
        return among("metadata.name" if all(names) else 'default(metadata.name, "")', names)

    if scope is Scope.MOMENT:
        by_time = defaultdict(list)
        for finding in group:
            by_time[finding.time].append(finding)
        yield from ((named(found), *_times(During(ts, ts))) for ts, found in by_time.items())
    elif scope is Scope.PERIOD:
        times = [finding.time or 0 for finding in group]
        yield named(group), *_times(During(min(times), max(times)))
    else:
        yield (named(group),) if scope is Scope.OBJECT else ()
