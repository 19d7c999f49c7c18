from collections import Counter
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from streamseg.errors import UsageError
from streamseg.reports.periods import Period, local_time, period_edges
from streamseg.timeline.utc import parse_utc

YEAR = parse_utc("2026-01-01T12:00Z"), parse_utc("2026-12-30T12:00Z")


@pytest.mark.parametrize(
    ("zone", "odd_days_h"),
    [
        ("Europe/Paris", [23, 25]),
        ("America/Santiago", [25, 23]),  # Its clocks change at midnight.
        ("America/Havana", [23, 25]),  # Its midnight happens twice.
        ("Australia/Lord_Howe", [24.5, 23.5]),
        ("Asia/Kathmandu", []),
    ],
)
def test_a_year_of_days_hours_and_months(zone, odd_days_h):
    zone = ZoneInfo(zone)
    hours, days, weeks, months = (period_edges(*YEAR, period, zone) for period in Period)
    assert weeks[1:-1] == [day for day in days[1:-1] if local_time(day, zone).weekday() == 0]
    assert [length for length in np.diff(days) / 3600 if length != 24] == odd_days_h
    assert all(local_time(edge - 1, zone).date() < local_time(edge, zone).date() for edge in days)
    assert [local_time(edge, zone).month for edge in months] == [*range(1, 13), 1]
    assert set(months[:-1]) <= set(days) and set(days[1:-1]) <= set(hours)
    assert Counter(np.diff(hours))[3600] >= len(hours) - 3 and max(np.diff(hours)) == 3600


def test_a_wrong_clock_cannot_ask_for_endless_rows():
    with pytest.raises(UsageError, match=r"1970-01-01 to 2026-01-01 .* --from"):
        period_edges(0, YEAR[0], Period.HOUR, ZoneInfo("UTC"))
