"""Counts that may be given as a percentage, such as `maxSurge`."""

import re


def scaled(value: object, total: int, *, round_up: bool) -> int:
    """The count that a number, or a percentage of `total`, stands for. Anything else is 0."""
    if isinstance(value, str) and re.fullmatch(r"[0-9]{1,9}%", value):
        hundredths = int(value[:-1]) * total
        return -(-hundredths // 100) if round_up else hundredths // 100
    return int(value) if isinstance(value, int | float) and abs(value) < 2**63 else 0
