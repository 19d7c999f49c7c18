"""The hours and weekdays that a quota is about, by the local clock."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta, tzinfo
from typing import Self

from streamseg.errors import UsageError
from streamseg.reports.periods import local_time, midnight
from streamseg.timeline.utc import DAY_S

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_MINUTES = 24 * 60
_MAX_DAYS = 40_000
_TIME = re.compile(r"(\d\d?)(?:[:.h]?([0-5]\d)(?::00)?|h)?")


@dataclass(frozen=True)
class Schedule:
    """A moment counts if the clock shows one of the hours and the calendar one of the weekdays."""

    hours: tuple[tuple[int, int], ...]
    """The first minute of the day and the length in minutes of each range, which may run past midnight."""
    weekdays: frozenset[int]
    """Monday is 0."""

    @classmethod
    def parse(cls, hours: str | None, days: str | None) -> Self:
        """From lists of ranges, such as `06:00-09:00,16:00-19:00` and `mon-wed,sat`. None is all."""
        return cls(
            tuple(map(_hours, _ranges("0-24" if hours is None else hours))),
            frozenset(day for ends in _ranges("mon-sun" if days is None else days) for day in _weekdays(ends)),
        )

    def holds(self, utc_s: float, zone: tzinfo | None) -> bool:
        moment = local_time(utc_s, zone)
        minute = 60 * moment.hour + moment.minute
        in_hours = any((minute - first) % _DAY_MINUTES < length for first, length in self.hours)
        return in_hours and moment.weekday() in self.weekdays

    def edges(self, start_utc: float, end_utc: float, zone: tzinfo | None) -> Iterator[float]:
        """Every moment between the two at which `holds` may change."""
        if end_utc - start_utc > _MAX_DAYS * DAY_S:
            raise UsageError(f"--hours and --days cover up to {_MAX_DAYS} days; narrow them with --from and --to")
        minutes = {edge % _DAY_MINUTES for first, length in self.hours for edge in (0, first, first + length)}
        day = local_time(start_utc, zone).date()
        while (begins := midnight(day, zone)) < end_utc:
            length_s = midnight(day := day + timedelta(days=1), zone) - begins
            # When the clocks change, an edge may come twice or not at all, so that day is looked at by the minute.
            for minute in minutes if length_s == DAY_S else range(round(length_s / 60)):
                if start_utc < (moment := begins + 60 * minute) < end_utc:
                    yield moment


def _ranges(text: str) -> list[list[str]]:
    return [[end.strip() for end in re.split("[-\u2013]", part)] for part in re.split("[,;]", text.lower())]


def _hours(ends: list[str]) -> tuple[int, int]:
    minutes = [60 * int(found[1]) + int(found[2] or 0) for end in ends if (found := _TIME.fullmatch(end))]
    if not (len(ends) == len(minutes) == 2 and max(minutes) <= _DAY_MINUTES and minutes[0] != minutes[1]):
        raise UsageError(f"--hours {'-'.join(ends)}: give two different times of the 24-hour clock, as in 06:00-19:00")
    return minutes[0], (minutes[1] - minutes[0]) % _DAY_MINUTES or _DAY_MINUTES


def _weekdays(ends: list[str]) -> list[int]:
    days = [index for end in ends for index, name in enumerate(_WEEKDAYS) if len(end) > 1 and name.startswith(end)]
    if not len(ends) == len(days) <= 2:
        raise UsageError(f"--days {'-'.join(ends)}: give weekdays in English, as in mon-fri or sat,sun")
    return [(days[0] + later) % 7 for later in range((days[-1] - days[0]) % 7 + 1)]
