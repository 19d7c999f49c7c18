from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamseg.errors import UsageError
from streamseg.timeline.utc import find_zone, format_utc, parse_utc


@given(st.integers(-(10**12), 10**13))
def test_a_stamp_keeps_its_millisecond(milliseconds):
    assert round(1000 * parse_utc(format_utc(milliseconds / 1000))) == milliseconds


def test_rounding_carries_into_the_date():
    assert format_utc(parse_utc("2027-01-01T00:59:59.9996+01:00")) == "2027-01-01T00:00:00.000Z"


@pytest.mark.parametrize(("name", "hours"), [("utc", 0), ("europe/paris", 2), ("Asia/Kolkata", 5.5), ("-03:30", -3.5)])
def test_zones_as_people_type_them(name, hours):
    assert find_zone(name).utcoffset(datetime(2026, 7, 1)) == timedelta(hours=hours)


@pytest.mark.parametrize("name", ["Paris", "Europe", "../x", "", "+25:00"])
def test_an_unknown_zone_is_refused(name):
    with pytest.raises(UsageError, match="unknown time zone"):
        find_zone(name)
