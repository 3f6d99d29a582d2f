"""The number under which SimKube looks up the lifecycles of a custom kind's pods.

It is SipHash-1-3 with a zero key, which is Rust's default hasher, over the pod's spec without
the parts that differ from one cluster to the next.
"""

import struct
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from skel.kube.identity import Object

_MASK = (1 << 64) - 1
_UNSTABLE = ("nodeName", "serviceAccount", "serviceAccountName")


def pod_spec_hash(spec: Object) -> int:
    stable = {key: value for key, value in spec.items() if key not in _UNSTABLE}
    stable["volumes"] = _without_token(spec.get("volumes"))
    for key in ("containers", "initContainers"):
        if key in spec:
            stable[key] = [
                {**each, "volumeMounts": _without_token(each.get("volumeMounts"))}
                for each in spec[key]
            ]
    for container in stable.get("containers", ()):
        container.pop("ports", None)
    return _siphash(b"".join(_parts(stable)))


def _without_token(named: list[Object] | None) -> list[Object]:
    return [each for each in named or () if not each["name"].startswith("kube-api-access")]


def _parts(value: Any) -> Iterator[bytes]:
    if isinstance(value, dict):
        for key in sorted(value):
            yield key.encode() + b"\xff"
            yield from _parts(value[key])
    elif isinstance(value, list):
        for element in value:
            yield from _parts(element)
    elif isinstance(value, str):
        yield value.encode() + b"\xff"
    elif isinstance(value, bool):
        yield bytes([value])
    else:
        yield ((value or 0) & _MASK).to_bytes(8, "little")


@lru_cache(maxsize=256)
def _siphash(data: bytes) -> int:
    a, b, c, d = struct.unpack(">4Q", b"somepseudorandomlygeneratedbytes")
    padded = data + bytes(7 - len(data) % 8) + bytes([len(data) & 0xFF])
    for (word,) in struct.iter_unpack("<Q", padded):
        a, b, c, d = _round(a, b, c, d ^ word)
        a ^= word
    a, b, c, d = _round(*_round(*_round(a, b, c ^ 0xFF, d)))
    return int(a ^ b ^ c ^ d)


def _round(a: int, b: int, c: int, d: int) -> tuple[int, int, int, int]:
    a, c = (a + b) & _MASK, (c + d) & _MASK
    b, d = _rotate(b, 13) ^ a, _rotate(d, 16) ^ c
    a, c = (_rotate(a, 32) + d) & _MASK, (c + b) & _MASK
    return a, _rotate(b, 17) ^ c, _rotate(c, 32), _rotate(d, 21) ^ a


def _rotate(word: int, bits: int) -> int:
    return (word << bits | word >> 64 - bits) & _MASK
