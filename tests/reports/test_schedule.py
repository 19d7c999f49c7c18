from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from streamseg.errors import UsageError
from streamseg.reports.schedule import Schedule
from streamseg.timeline.utc import DAY_S, parse_utc


@pytest.mark.parametrize(
    "hours", ["6-19", "6:00 - 19:00", "0600-1900", "06.00\u201319.00", "6h-19h00", "06:00:00-19:00:00"]
)
def test_hours_as_people_type_them(hours):
    assert Schedule.parse(hours, None) == Schedule.parse("06:00-19:00", "mon-sun")


@pytest.mark.parametrize(
    ("days", "expected"), [("Mon-Fri", {0, 1, 2, 3, 4}), ("saturday, SUN", {5, 6}), ("fri-mon,we", {4, 5, 6, 0, 2})]
)
def test_days_as_people_type_them(days, expected):
    assert Schedule.parse(None, days).weekdays == expected


@pytest.mark.parametrize("text", ["", "6", "6-6", "6-25", "6:60-7", "6-7-8", "6am-7pm", "s", "mon-", "mon-tue-wed"])
def test_what_is_unclear_is_refused(text):
    with pytest.raises(UsageError, match="--hours"):
        Schedule.parse(text, None)
    with pytest.raises(UsageError, match="--days"):
        Schedule.parse(None, text)


@pytest.mark.parametrize(
    ("day", "hours", "expected_h"),
    [
        ("2026-03-29", "01:00-02:30", 1),
        ("2026-03-29", "06:00-19:00", 13),
        ("2026-03-29", "22:00-06:00", 7),
        ("2026-10-25", "01:00-02:30", 2),
        ("2026-10-25", "00:00-24:00", 25),
        ("2026-06-07", "06:00-09:00,08:00-10:00,23:00-00:00", 5),
    ],
)
def test_a_sunday_counts_what_the_clock_shows(day, hours, expected_h):
    schedule, zone, start = Schedule.parse(hours, "sun"), ZoneInfo("Europe/Paris"), parse_utc(day) - DAY_S
    parts = pairwise(sorted(schedule.edges(start, start + 3 * DAY_S, zone)))
    assert sum(end - first for first, end in parts if schedule.holds((first + end) / 2, zone)) == 3600 * expected_h
