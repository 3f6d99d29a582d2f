"""Reads fields of objects that may hold nulls and wrong types, as if those were absent."""

from typing import Any

from skel.kube.identity import Object


def map_at(value: Any, *path: str) -> Object:
    value = _at(value, path)
    return value if isinstance(value, dict) else {}


def maps_at(value: Any, *path: str) -> list[Object]:
    """The maps of the list at `path`."""
    value = _at(value, path)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def texts_at(value: Any, *path: str) -> list[str]:
    """The strings of the list at `path`."""
    value = _at(value, path)
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def text_at(value: Any, *path: str) -> str:
    value = _at(value, path)
    return value if isinstance(value, str) else ""


def optional_int_at(value: Any, *path: str) -> int | None:
    value = _at(value, path)
    if type(value) is float and value.is_integer():
        return int(value)
    return value if type(value) is int else None


def int_at(value: Any, *path: str, default: int = 0) -> int:
    number = optional_int_at(value, *path)
    return default if number is None else number


def _at(value: Any, path: tuple[str, ...]) -> Any:
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value
