"""Identities as short byte strings, read straight from an object's bytes.

A rewrite may remember millions of identities, and bytes take a third of the memory of a tuple.
"""

from typing import Any

import msgspec
from msgspec import Struct

from skel.kube.identity import Identity, identity_of
from skel.trace.packing import pack, unpack
from skel.trace.reader import decode_object


class _Meta(Struct, frozen=True, gc=False):
    namespace: str = ""
    name: str = ""


class _Head(Struct, gc=False):
    apiVersion: str = ""
    kind: str = ""
    metadata: _Meta = _Meta()


_decode_head = msgspec.msgpack.Decoder(_Head).decode


def identity_parts(raw: Any) -> tuple[str, str, str, str]:
    """The fields of an `Identity`. Only an odd object is decoded whole."""
    try:
        head = _decode_head(raw)
    except msgspec.ValidationError:
        return identity_of(decode_object(raw))
    return head.apiVersion, head.kind, head.metadata.namespace, head.metadata.name


def key_of(raw: Any) -> bytes:
    return pack(identity_parts(raw))


def key_for(identity: Identity) -> bytes:
    return pack(identity)


def identity_for(key: bytes) -> Identity:
    return Identity._make(unpack(key))
