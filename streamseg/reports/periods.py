"""Hours, days, weeks and months as a time zone's clocks show them, however long daylight saving makes them."""

from datetime import UTC, date, datetime, time, timedelta, tzinfo
from enum import StrEnum
from math import inf
from typing import NamedTuple

from streamseg.errors import UsageError

MAX_STEPS = 800_000
"""22 years by the hour."""
_QUARTER_S = 900
"""Every zone's offset is a multiple of this."""


class Period(StrEnum):
    HOUR = "hour"
    DAY = "day"
    WEEK = "week"
    MONTH = "month"


class Days(NamedTuple):
    """The days that a report covers, and the zone of its clock. None is this machine's."""

    zone: tzinfo | None
    start_utc: float = -inf
    end_utc: float = inf


_STEPS_S = {Period.HOUR: _QUARTER_S, Period.DAY: 12 * 3600, Period.WEEK: 5 * 24 * 3600, Period.MONTH: 20 * 24 * 3600}
"""Steps that cannot jump over a period."""


def midnight(day: date, zone: tzinfo | None) -> float:
    """When a day begins. A zone of None is this machine's."""
    return datetime.combine(day, time(), zone).timestamp()


def local_time(utc_s: float, zone: tzinfo | None) -> datetime:
    return datetime.fromtimestamp(utc_s, UTC).astimezone(zone)


def period_edges(start_utc: float, end_utc: float, period: Period, zone: tzinfo | None) -> list[float]:
    """The edges of the periods that hold the time from start to end."""
    if (end_utc - start_utc) / _STEPS_S[period] > MAX_STEPS:
        first, last = (local_time(moment, zone).date() for moment in (start_utc, end_utc))
        raise UsageError(f"{first} to {last} is too long for one report by {period}; narrow it with --from and --to")
    edges = [_period_start(start_utc, period, zone)]
    while edges[-1] < end_utc:
        edges.append(_next_start(edges[-1], period, zone))
    return edges


def _period_start(utc_s: float, period: Period, zone: tzinfo | None) -> float:
    if period is not Period.HOUR:
        day = local_time(utc_s, zone).date()
        days_in = {Period.DAY: 0, Period.WEEK: day.weekday(), Period.MONTH: day.day - 1}[period]
        return midnight(day - timedelta(days=days_in), zone)
    start, hour = utc_s // _QUARTER_S * _QUARTER_S, _hour(utc_s, zone)
    while _hour(start - _QUARTER_S, zone) == hour:
        start -= _QUARTER_S
    return start


def _next_start(start: float, period: Period, zone: tzinfo | None) -> float:
    later = start + _STEPS_S[period]
    while (found := _period_start(later, period, zone)) <= start:
        later += _STEPS_S[period]
    return found


def _hour(utc_s: float, zone: tzinfo | None) -> object:
    """With the offset, since the hour when the clocks go back happens twice."""
    moment = local_time(utc_s, zone)
    return moment.hour, moment.utcoffset()
