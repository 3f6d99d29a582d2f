"""A trace as JSON or YAML. Only `pod_lifecycles` is spelt differently: as a list."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, BinaryIO

import msgspec
from msgspec import Raw

from skel.diagnostics import InputError, OutputError, Source, TraceError
from skel.kube.documents import load_documents
from skel.text import decode_source, encoding_of
from skel.trace import tables
from skel.trace.forms import Encoding
from skel.trace.packing import list_header, map_header, pack, unpack
from skel.trace.raw import SIDES, Piece, usual_layout

if TYPE_CHECKING:
    from skel.trace.reader import Trace

MAX_TEXT_TRACE_BYTES = 1 << 30

# Most prefixes of a YAML text are valid YAML, so ours says how it must end.
_YAML_START = '# A Kubernetes trace. Its last line, "...", shows that it is whole.\n'
_YAML_END = "...\n"
_USE_MSGPACK = "use msgpack for this trace"


def text_to_msgpack(head: bytes, blocks: Iterator[bytes], name: str, out: BinaryIO) -> None:
    data = bytearray(head)
    for block in blocks:
        data += block
        if len(data) > MAX_TEXT_TRACE_BYTES:
            message = f"{name} is larger than the limit of 1 GiB for a trace in JSON or YAML"
            raise TraceError(message, hint=_USE_MSGPACK)
    trace = _load_quickly(data) or _load(bytes(data), name)
    try:
        out.writelines(_packed(trace))
    except tables.TableFault as fault:
        raise TraceError(f"{name}: {fault}") from None
    except (OverflowError, msgspec.DecodeError):
        raise TraceError(f"{name} holds a number that does not fit in 64 bits") from None
    except UnicodeError:
        raise TraceError(f"{name} holds a string that is not valid Unicode") from None
    except RecursionError:
        raise TraceError(f"{name} is nested too deeply") from None


def _load_quickly(data: bytearray) -> dict[str, Any] | None:
    """A trace in clean JSON, with its events not yet decoded."""
    try:
        sections = msgspec.json.decode(data, type=dict[str, Raw])
        return {
            key: msgspec.json.decode(raw, type=list[Raw] if key == "events" else Any)
            for key, raw in sections.items()
        }
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def _load(data: bytes, name: str) -> Any:
    source = None
    try:
        source = decode_source(data, name)
        if source.text.startswith(_YAML_START) and "\n..." not in source.text:
            raise TraceError(f"{name} is cut off, at byte {len(data)}: its last line is not `...`")
        documents = load_documents(source)
    except TraceError:
        raise
    except InputError as error:
        raise _not_readable(error, source, data, name) from None
    first = documents[0].value if documents else None
    if isinstance(first, dict) and "kind" in first and "events" not in first:
        hint = "`skel import` makes a trace from manifests"
        raise TraceError(f"{name} is not a trace: it holds Kubernetes objects", hint=hint)
    if not isinstance(first, dict | list):
        raise TraceError(f"{name} is not a trace: it is {'other text' if documents else 'blank'}")
    if len(documents) > 1:
        raise TraceError("trailing text follows the end of the trace", documents[1].span)
    return first


def _not_readable(error: InputError, source: Source | None, data: bytes, name: str) -> TraceError:
    found = error.diagnostic
    if source is None or found.span is None:
        return TraceError(f"{name} is not a readable trace: {found.message}")
    before = source.text[: found.span.start]
    offset = len(before.encode(encoding_of(data)))
    offset += before.count("\n") * (b"\r\n" in data[:4096])
    event = before.count("applied_objs") - 1
    inside = event >= 0 and "pod_lifecycles" not in before[-1 << 20 :]
    where = f"near event {event}, at byte {offset}" if inside else f"at byte {offset}"
    message = f"{name} is not a readable trace: {found.message}, {where}"
    return TraceError(message, found.span, found.hint)


def _packed(trace: Any) -> Iterator[bytes]:
    if isinstance(trace, list):
        yield pack([*trace[:3], _lifecycles_from_text(trace[3], 1)] if len(trace) == 4 else trace)
        return
    yield map_header(len(trace))
    for key, value in trace.items():
        yield pack(key)
        if key == "events" and isinstance(value, list):
            yield list_header(len(value))
            yield from (pack(msgspec.json.decode(e) if type(e) is Raw else e) for e in value)
        else:
            yield pack(_lifecycles_from_text(value, 2) if key == "pod_lifecycles" else value)


def _lifecycles_from_text(rows: Any, version: int) -> dict[Any, tables.Runs]:
    if rows == {}:
        return {}
    owners: dict[tables.Key, tables.Runs] = {}
    row: Any
    for row in rows if isinstance(rows, list) else [rows]:
        match row:
            case {"name": str(name), "hash": int() | None as pod_hash, "runs": list(runs)} if (
                version == 1 or isinstance(row.get("gvk"), str)
            ):
                by_hash = owners.setdefault((None if version == 1 else row["gvk"], name), {})
                if pod_hash is not None or runs:
                    by_hash.setdefault(pod_hash or 0, []).extend(runs)
            case _:
                raise tables.TableFault(
                    "`pod_lifecycles` must be a list of maps with `gvk`, `name`, `hash` and `runs`"
                )
    return tables.lifecycle_table(owners.items(), version)


def _lifecycles_as_text(trace: "Trace") -> Iterator[dict[str, Any]]:
    with trace.table_errors():
        table = trace.section("pod_lifecycles")
        for (gvk, name), by_hash in tables.lifecycle_entries(table, trace.version):
            rows: Iterable[tuple[int | None, list[Any]]] = by_hash.items() or [(None, [])]
            for pod_hash, runs in rows:
                yield {"gvk": gvk, "name": name, "hash": pod_hash, "runs": runs}


def trace_as_text(trace: "Trace", encoding: Encoding) -> Iterator[bytes]:
    """The trace in JSON or YAML, an event at a time."""
    size = 0
    for part in _as_json(trace) if encoding is Encoding.JSON else _as_yaml(trace):
        size += len(part)
        if size > MAX_TEXT_TRACE_BYTES:
            message = "as text, the trace is larger than the 1 GiB that skel can read back"
            raise OutputError(message, hint=_USE_MSGPACK)
        yield part


def _sections(trace: "Trace") -> Iterator[tuple[Any, Any]]:
    """Each top-level key and value. The events come as an iterator."""
    for section in trace.frames.sections:
        key = section.name
        if not isinstance(key, str):
            raise _not_textual("the top level")
        if key == "events":
            yield key, _events(trace) if trace.event_count else []
        else:
            value = list(_lifecycles_as_text(trace)) if key == "pod_lifecycles" else None
            yield key, _textual(trace.section(key) if value is None else value, f"`{key}`")


def _events(trace: "Trace") -> Iterator[dict[str, Any]]:
    sides: dict[object, list[Any]] = {side: [] for side in SIDES}
    for batch in trace.batches():
        for number, event in enumerate(batch.events, batch.first_event):
            for side, raws in zip(SIDES, (event.applied, event.deleted), strict=True):
                sides[side] += [trace.decode(batch, raw) for raw in raws]
            if isinstance(event, Piece) and not event.last:
                continue
            layout = (event.layout if isinstance(event, Piece) else None) or usual_layout(event.ts)
            try:
                whole = {
                    each.name: sides[each.name] if each.name in SIDES else unpack(each.value)
                    for each in layout.fields
                }
            except (msgspec.DecodeError, UnicodeError, TypeError):
                raise _not_textual(f"event {number}") from None
            yield _textual(whole, f"event {number}")
            sides = {side: [] for side in SIDES}


def _textual(value: Any, where: str) -> Any:
    """The value, if text can hold it. JSON would silently alter bytes, NaN and odd keys."""
    try:
        if msgspec.json.decode(msgspec.json.encode(value)) == value:
            return value
    except (TypeError, ValueError):
        pass
    raise _not_textual(where)


def _not_textual(where: str) -> OutputError:
    return OutputError(
        f"{where} holds binary data, NaN or a key that is not a string, which text cannot keep",
        hint=_USE_MSGPACK,
    )


def _as_json(trace: "Trace") -> Iterator[bytes]:
    def pretty(value: Any, indent: bytes) -> bytes:
        return msgspec.json.format(msgspec.json.encode(value)).replace(b"\n", b"\n" + indent)

    opener, closer = (b"[", b"]") if trace.version == 1 else (b"{", b"}")
    for key, value in _sections(trace):
        yield opener + b"\n  " + (b"" if trace.version == 1 else msgspec.json.encode(key) + b": ")
        opener = b","
        if isinstance(value, Iterator):
            for position, event in enumerate(value):
                yield (b",\n    " if position else b"[\n    ") + pretty(event, b"    ")
            yield b"\n  ]"
        else:
            yield pretty(value, b"  ")
    yield b"\n" + closer + b"\n"


def _as_yaml(trace: "Trace") -> Iterator[bytes]:
    from skel.kube.yamlio import dump_yaml

    def dump(value: Any) -> str:
        text = dump_yaml(value)  # it ends the document after some block scalars
        return text.removesuffix(_YAML_END) if text.endswith("\n" + _YAML_END) else text

    yield _YAML_START.encode()
    for key, value in _sections(trace):
        if not isinstance(value, Iterator):
            yield dump([value] if trace.version == 1 else {key: value}).encode()
        elif trace.version == 1:
            yield b"-\n"
            yield from (b"  " + dump([[event]])[2:].encode() for event in value)
        else:
            yield b"events:\n"
            yield from (dump([event]).encode() for event in value)
    yield _YAML_END.encode()
