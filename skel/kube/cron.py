"""CronJob schedules, in Kubernetes' dialect.

It differs from other crons: `?` is `*`; Sunday is 0 and never 7; `5/15` runs from 5 to the end;
a day field with a step above 1 is no wildcard; a time that daylight saving skips does not fire,
and one that it repeats fires twice.
"""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from fractions import Fraction
from typing import NamedTuple

from msgspec import Struct

from skel.diagnostics import InputError

_SEARCH_YEARS = 5
_LAST_TIME = 250_000_000_000  # a few decades short of the last year that `datetime` holds
_DESCRIPTORS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_NANOSECONDS = {"ns": 1, "us": 10**3, "µs": 10**3, "μs": 10**3, "ms": 10**6, "s": 10**9}
_NANOSECONDS |= {"m": 60 * 10**9, "h": 3600 * 10**9}
_AMOUNT = rf"([0-9]{{1,30}}(?:\.[0-9]{{0,30}})?|\.[0-9]{{1,30}})({'|'.join(_NANOSECONDS)})"


class CronError(InputError):
    """A schedule or time zone that the API server refuses."""


class _Field(NamedTuple):
    name: str
    low: int
    high: int
    words: tuple[str, ...] = ()


_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FIELDS = (
    _Field("minute", 0, 59),
    _Field("hour", 0, 23),
    _Field("day of the month", 1, 31),
    _Field("month", 1, 12, _MONTHS),
    _Field("day of the week", 0, 6, ("sun", "mon", "tue", "wed", "thu", "fri", "sat")),
)


class Interval(Struct, frozen=True):
    """An `@every` schedule."""

    seconds: int

    def next_after(self, time: int) -> int | None:
        return time + self.seconds


class Calendar(Struct, frozen=True):
    """A schedule of five fields. With `either_day`, one of the two day fields is enough."""

    minutes: frozenset[int]
    hours: frozenset[int]
    days: frozenset[int]
    months: frozenset[int]
    weekdays: frozenset[int]
    either_day: bool
    zone: tzinfo

    def next_after(self, time: int) -> int | None:
        """The first Unix time after `time` at which it fires, if there is one in five years."""
        if not 0 <= time < _LAST_TIME:
            return None
        time += 60 - time % 60
        last_year = datetime.fromtimestamp(time, self.zone).year + _SEARCH_YEARS
        while (local := datetime.fromtimestamp(time, self.zone)).year <= last_year:
            if not self._fires_on(local):
                midnight = (local + timedelta(days=1)).replace(hour=0, minute=0, second=0, fold=0)
                time = max(time + 60, int(midnight.timestamp()))
            elif local.hour not in self.hours:
                time += 60 * (60 - local.minute)
            elif local.minute not in self.minutes:
                time += 60
            else:
                return time
        return None

    def _fires_on(self, local: datetime) -> bool:
        day, weekday = local.day in self.days, local.isoweekday() % 7 in self.weekdays
        return local.month in self.months and (
            day or weekday if self.either_day else day and weekday
        )


Schedule = Interval | Calendar


def time_zone(name: str) -> tzinfo:
    """The zone of the tz database with this name. Raises `CronError` if there is none."""
    if name in ("UTC", "Etc/UTC"):
        return UTC
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise CronError(f"unknown time zone {name}") from None


def parse_schedule(text: str, zone: str | None = None) -> Schedule:
    """The schedule that `text` spells, in UTC unless it or `zone` says otherwise.

    Raises `CronError`. A leading `TZ=` or `CRON_TZ=` is read, as the controller reads it, although
    the API server refuses it in a new CronJob.
    """
    if found := re.match(r"(?:CRON_)?TZ=(\S*) ", text):
        zone, text = found[1], text[found.end() :].strip()
    place = time_zone(zone or "UTC")
    if text.startswith("@every "):
        return Interval(_every(text.removeprefix("@every ")))
    if text.startswith("@") and text not in _DESCRIPTORS:
        raise CronError(f"unknown descriptor {text}")
    parts = _DESCRIPTORS.get(text, text).split()
    if len(parts) != len(_FIELDS):
        raise CronError(f"expected exactly 5 fields, found {len(parts)}")
    minutes, hours, days, months, weekdays = map(_parse_field, parts, _FIELDS)
    either_day = not (days[1] or weekdays[1])
    return Calendar(minutes[0], hours[0], days[0], months[0], weekdays[0], either_day, place)


def _every(text: str) -> int:
    """The whole seconds of a Go duration, and at least one."""
    if not re.fullmatch(rf"[-+]?(?:0|(?:{_AMOUNT})+)", text):
        raise CronError(f"`{text}` is not a duration such as 1h30m")
    total = sum(Fraction(count) * _NANOSECONDS[unit] for count, unit in re.findall(_AMOUNT, text))
    if total >= 2**63:
        raise CronError(f"the duration {text} is too long")
    return 1 if text.startswith("-") else max(1, int(total // 10**9))


def _parse_field(text: str, field: _Field) -> tuple[frozenset[int], bool]:
    """The values that a field allows, and whether it counts as a wildcard."""
    values: set[int] = set()
    wildcard = False
    for item in filter(None, text.split(",")):
        span, slash, step_text = item.partition("/")
        first, dash, last = span.partition("-")
        step = _number(step_text, field._replace(name="step", words=())) if slash else 1
        if first in ("*", "?"):
            low, high = field.low, field.high
            wildcard = wildcard or step == 1
        else:
            low = _number(first, field)
            high = _number(last, field) if dash else field.high if slash else low
        if low < field.low or max(low, high) > field.high:
            raise CronError(f"a {field.name} is from {field.low} to {field.high}, not `{item}`")
        if low > high:
            raise CronError(f"the range `{item}` ends before it begins")
        if step == 0:
            raise CronError(f"the step of `{item}` must be above 0")
        values.update(range(low, high + 1, step))
    return frozenset(values), wildcard


def _number(text: str, field: _Field) -> int:
    if text.lower() in field.words:
        return field.low + field.words.index(text.lower())
    if not re.fullmatch(r"\+?[0-9]{1,18}", text):
        raise CronError(f"`{text}` is not a {field.name}")
    return int(text)
