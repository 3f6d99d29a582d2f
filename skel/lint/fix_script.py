"""Writes the script that mends a trace's findings, and nothing else in it."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from skel.diagnostics import counted
from skel.kube.problem import Problem, path_text
from skel.kube.schema.typed import PUT_IN_QUOTES
from skel.kube.templates import STANDARD_TEMPLATES, Location
from skel.lint.finding import Finding, Scope, TraceFix
from skel.lint.rule import matching_rules
from skel.lint.trace_rule import Seen

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
DROP_LAST_APPLIED = f'remove({{objects}}, metadata.annotations."{LAST_APPLIED}");'

_WIDTH = 80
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
    return "\n".join(parts) or "# Nothing was found that a script can mend.\n"


def spelt(path: Location) -> str | None:
    """A path for a statement's template, or None if a script cannot safely spell it."""
    if all(isinstance(step, int) or _PLAIN.fullmatch(step) for step in path):
        return path_text(path).replace("{", "{{").replace("}", "}}")
    return None


def for_template(seen: Seen, path: Location, statements: Iterable[str]) -> tuple[str, ...]:
    """Spells `PODSPEC` and `CONTAINERS` so that they reach only the template that holds `path`."""
    spec, containers = "@podspec", "@containers"
    if seen.gvk not in STANDARD_TEMPLATES:
        template = max((at for at, _ in seen.templates if path[: len(at)] == at), key=len)
        if exact := spelt((*template, "spec")):
            spec, containers = exact, f"{exact}.*[*]"
    return tuple(
        re.sub(
            "PODSPEC|CONTAINERS", lambda word: spec if word[0] == "PODSPEC" else containers, each
        )
        for each in statements
    )


def lasting_scope(kind: str, wanted: Scope) -> Scope:
    """Mending one version of a Pod or Job and not the next would make an update that is refused."""
    return Scope.OBJECT if kind in ("Job", "Pod") else wanted


def quoting_fix(problem: Problem) -> TraceFix | None:
    """The fix for a number or boolean that stands where a string must."""
    path = spelt(problem.path)
    if problem.hint != PUT_IN_QUOTES or not path or problem.path[-1] in ("name", "namespace"):
        return None
    return TraceFix((f"modify({{objects}}, {path} = string({path}));",), Scope.MOMENT)


def among(path: str, texts: Collection[str]) -> str:
    """A test that the path holds one of the texts, which cannot break out of their quotes."""
    if all(map(_PLAIN.fullmatch, texts)):
        quoted = [f'"{text}"' for text in sorted(texts)]
        return f"{path} == {quoted[0]}" if len(quoted) == 1 else f"{path} in [{_listed(quoted)}]"
    escaped = (re.sub(r"[^-A-Za-z0-9]", _regex_escape, text) for text in sorted(texts))
    return rf'{path} =~ "\A(?:{"|".join(escaped)})\Z"'


def _regex_escape(found: re.Match[str]) -> str:
    point = ord(found[0])
    return f"\\x{point:02x}" if point < 256 else f"\\U{point:08x}"


def _listed(items: list[str]) -> str:
    if len(", ".join(items)) < _WIDTH // 2:
        return ", ".join(items)
    lines = [""]
    for item in items:
        if lines[-1] and len(lines[-1] + item) > _WIDTH - 10:
            lines.append("")
        lines[-1] += f" {item},"
    return "".join(f"\n       {line}" for line in lines).removesuffix(",") + "\n    "


class _Named:
    """Fills in `{named:PATH}`."""

    def __init__(self, names: Collection[str]) -> None:
        self.names = names

    def __format__(self, path: str) -> str:
        return among(path, self.names)


def _statements(findings: list[Finding]) -> Iterator[str]:
    # Findings first share a statement by name, and then across namespaces.
    groups: dict[tuple[TraceFix, str, str, str], list[Finding]] = defaultdict(list)
    for finding in findings:
        assert isinstance(finding.fix, TraceFix) and finding.object
        api_version, kind, namespace, _ = finding.object
        namespace = "" if finding.fix.scope is Scope.KIND else namespace
        groups[finding.fix, api_version, kind, namespace].append(finding)
    names: dict[tuple[tuple[str, ...], _Conditions, str | None, _Conditions], set[str]] = {}
    # A fix that takes out a volume's mounts must run before a shorter one takes out the volume.
    in_order = sorted(groups.items(), key=lambda item: -len(item[0][0].statements))
    for (fix, api_version, kind, namespace), group in in_order:
        kinds: _Conditions = among("apiVersion", [api_version]), among("kind", [kind])
        where = None if fix.scope is Scope.KIND else namespace
        for narrowing in _narrowings(fix.scope, group):
            names.setdefault((fix.statements, kinds, where, narrowing), set()).add(fix.name)
    namespaces = defaultdict(list)
    for (statements, kinds, where, narrowing), named in names.items():
        key = statements, kinds, narrowing, frozenset(named), where and "named"
        namespaces[key].append(where)
    for (statements, kinds, narrowing, all_named, _), places in namespaces.items():
        selector = [" && ".join(kinds), *_in_namespaces(places), *narrowing]
        for statement in statements:
            yield _laid_out(statement, selector, _Named(all_named))


def _in_namespaces(namespaces: list[str | None]) -> list[str]:
    if namespaces == [None]:
        return []
    if namespaces == [""]:
        return ['!(metadata.namespace =~ ".")']
    return [among("metadata.namespace", list(filter(None, namespaces)))]


def _narrowings(scope: Scope, group: list[Finding]) -> Iterator[_Conditions]:
    def named(findings: list[Finding]) -> str:
        names = {each.object.name for each in findings if each.object}
        return among("metadata.name" if all(names) else 'default(metadata.name, "")', names)

    if scope is Scope.MOMENT:
        by_time = defaultdict(list)
        for finding in group:
            by_time[finding.time].append(finding)
        yield from ((named(found), f"@t == {time}") for time, found in by_time.items())
    elif scope is Scope.PERIOD:
        times = [finding.time or 0 for finding in group]
        yield named(group), f"@t >= {min(times)} && @t <= {max(times)}"
    else:
        yield (named(group),) if scope is Scope.OBJECT else ()


def _laid_out(template: str, selector: list[str], named: _Named) -> str:
    line = template.format(objects=" && ".join(selector), named=named)
    if len(line) <= _WIDTH:
        return line
    template = template.replace(" && ", "\n    && ").replace(", ", ",\n    ")
    return template.format(objects="\n    && ".join(selector), named=named)
