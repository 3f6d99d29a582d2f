from datetime import datetime

import pytest

from skel.kube.cron import CronError, parse_schedule


def times(schedule, start, count, zone=None):
    parsed, found = parse_schedule(schedule, zone), [int(datetime.fromisoformat(start).timestamp())]
    for _ in range(count):
        found.append(parsed.next_after(found[-1]))
    return [
        datetime.fromtimestamp(t, datetime.fromisoformat(start).tzinfo).strftime("%m-%d %H:%M")
        for t in found[1:]
    ]


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("*/20 * * * *", ["06-01 00:20", "06-01 00:40", "06-01 01:00"]),
        ("50/5 3 ? JUN,jul *", ["06-01 03:50", "06-01 03:55", "06-02 03:50"]),
        ("0 0 */2 * 1", ["06-02 00:00", "06-03 00:00", "06-05 00:00"]),
        ("0 0 */1 * mon", ["06-02 00:00", "06-09 00:00", "06-16 00:00"]),
        ("@monthly", ["07-01 00:00", "08-01 00:00", "09-01 00:00"]),
        ("@every 1.5h", ["06-01 01:30", "06-01 03:00", "06-01 04:30"]),
        ("CRON_TZ=Asia/Tokyo 0 10 * * *", ["06-01 01:00", "06-02 01:00", "06-03 01:00"]),
    ],
)
def test_a_schedule_fires_as_in_kubernetes(schedule, expected):
    assert times(schedule, "2025-06-01T00:00Z", 3) == expected


def test_daylight_saving_skips_one_time_and_repeats_another():
    zone = "America/New_York"
    assert times("30 2 * * *", "2025-03-08T00:00Z", 2, zone) == ["03-08 07:30", "03-10 06:30"]
    assert times("30 1 * * *", "2025-11-02T00:00Z", 2, zone) == ["11-02 05:30", "11-02 06:30"]


def test_a_day_that_never_comes_gives_no_time():
    assert parse_schedule("0 0 30 2 *").next_after(0) is None


@pytest.mark.parametrize(
    "schedule",
    [
        "",
        "* * * *",
        "60 * * * *",
        "* * * * 7",
        "5-1 * * * *",
        "*/0 * * * *",
        "1-2-3 * * * *",
        "* * L * *",
        "@reboot",
        "@every 1d",
        "TZ=../x * * * * *",
    ],
)
def test_a_bad_schedule_is_refused(schedule):
    with pytest.raises(CronError):
        parse_schedule(schedule)
