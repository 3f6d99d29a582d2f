"""Durations as scripts and flags spell them: `90s`, `1h30m`, `2d`, `-5m`."""

import re

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_DURATION = re.compile(r"-?(?:[0-9]{1,18}[dhms])+")


def parse_duration(text: str) -> int | None:
    """The seconds that `text` stands for, or None if it is not a duration."""
    if not _DURATION.fullmatch(text):
        return None
    seconds = sum(int(count) * _UNITS[unit] for count, unit in re.findall(r"(\d+)(\D)", text))
    return -seconds if text.startswith("-") else seconds


def format_duration(seconds: int) -> str:
    parts, left = [], abs(seconds)
    for unit, size in _UNITS.items():
        count, left = divmod(left, size)
        if count:
            parts.append(f"{count}{unit}")
    return "-" * (seconds < 0) + ("".join(parts) or "0s")
