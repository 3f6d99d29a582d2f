"""Works out `@owned` before a script runs: an object can be recorded before its owner."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from skel.edit.keys import identity_for, key_for, key_of
from skel.kube.fields import maps_at, text_at
from skel.kube.identity import Identity, group_of
from skel.trace.reader import UNREADABLE, Trace, decode_object


class _Meta(Struct, frozen=True, gc=False):
    ownerReferences: Any = None


class _Head(Struct, gc=False):
    metadata: _Meta = _Meta()


_decode_head = msgspec.msgpack.Decoder(_Head).decode


def owned_flags(trace: Trace) -> list[bytearray]:
    """For each batch, whether each of its objects, in order, has an owner in the trace."""
    keys = {key for _, deleted, key, _ in _scan(trace, False) if not deleted}
    applied = {_any_version(keys.pop()) for _ in range(len(keys))}  # never both in memory
    flags = [bytearray() for _ in range(trace.batch_count)]
    last: dict[bytes, bool] = {}
    for batch, deleted, key, owners in _scan(trace, True):
        owned = bool(owners) and not applied.isdisjoint(_owner_keys(key, owners))
        if deleted:
            owned = last.get(key, owned)
        else:
            last[key] = owned
        flags[batch].append(owned)
    return flags


def _scan(trace: Trace, owners: bool) -> Iterator[tuple[int, bool, bytes, Any]]:
    for batch in trace.batches():
        for event in batch.events:
            for deleted, side in ((False, event.applied), (True, event.deleted)):
                for raw in side:
                    try:
                        yield batch.number, deleted, key_of(raw), owners and _owners(raw)
                    except UNREADABLE as error:
                        raise trace.unreadable(batch, raw, error) from None


def _owners(raw: Any) -> Any:
    try:
        return _decode_head(raw).metadata.ownerReferences
    except msgspec.ValidationError:
        return maps_at(decode_object(raw), "metadata", "ownerReferences")


def _any_version(key: bytes) -> bytes:
    identity = identity_for(key)
    return key_for(Identity(identity.group, *identity[1:]))


def _owner_keys(key: bytes, owners: Any) -> Iterator[bytes]:
    for owner in maps_at(owners):
        group = group_of(text_at(owner, "apiVersion"))
        for namespace in (identity_for(key).namespace, ""):
            yield key_for(
                Identity(group, text_at(owner, "kind"), namespace, text_at(owner, "name"))
            )
