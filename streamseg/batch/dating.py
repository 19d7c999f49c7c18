"""When a recording began: from a time that the user gives, or from its file name."""

import re
from collections.abc import Callable
from datetime import datetime, tzinfo
from pathlib import Path
from typing import NamedTuple

from streamseg.audio.find import absolute
from streamseg.errors import InputError, UsageError
from streamseg.timeline.utc import find_zone

_FIELDS = {
    "%Y": r"\d{4}",
    **dict.fromkeys(("%y", "%m", "%d", "%H", "%M", "%S"), r"\d\d"),
    "%j": r"\d{3}",
    "%b": r"[a-z]{3}",
    "%f": r"\d{1,6}",
    "%z": r"Z|[+-]\d\d:?\d\d",
    "%s": r"\d{9,10}",
}
_BY_HAND = "label this one file with the same -o, and a --start-time that has a UTC offset"
_DATE_PARTS = ({"%Y", "%y"}, {"%m", "%b", "%j"}, {"%d", "%j"})


class Origin(NamedTuple):
    utc_s: float
    """When the recording began, in seconds since 1970."""
    series: str | None = None
    """Its path with `*` for each part of the time, which is the same for all of one logger's files."""


Dating = Callable[[Path], Origin | None]


def choose_dating(start_time: str | None, time_pattern: str | None, timezone: str | None, several: bool) -> Dating:
    zone = None if timezone is None else find_zone(timezone)
    if start_time is not None and (several or time_pattern is not None):
        raise UsageError("--start-time is for one file; to date several by their names, use --time-pattern alone")
    if time_pattern is not None:
        return TimePattern(time_pattern, zone)
    if start_time is None and zone:
        raise UsageError("--timezone needs --start-time or --time-pattern")
    origin = None if start_time is None else Origin(parse_start_time(start_time, zone))
    return lambda _: origin


def parse_start_time(text: str, zone: tzinfo | None) -> float:
    """ISO 8601 as seconds since 1970. Without an offset the time is in `zone`; None is this machine's."""
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise UsageError(f"--start-time {text}: write it like 2026-03-01T06:00:00 or 2026-03-01T05:00:00Z") from None
    try:
        return _to_utc_s(moment, zone)
    except ValueError as error:
        raise UsageError(f"--start-time: {error}") from None


class TimePattern:
    """`strftime` codes to look for anywhere in a path. `*` stands for any text."""

    def __init__(self, pattern: str, zone: tzinfo | None) -> None:
        self._pattern, self._zone = pattern, zone
        parts = re.findall(r"%.?|\*+|[^%*]+", pattern)
        self._codes = [part for part in parts if part.startswith("%")]
        if unknown := [code for code in self._codes if code not in _FIELDS]:
            raise UsageError(f"--time-pattern: {unknown[0]} is not one of {' '.join(_FIELDS)}")
        if len(set(self._codes)) < len(self._codes):
            raise UsageError("--time-pattern: each code may be used once; write * for the rest")
        if self._codes != ["%s"] and not all(part & set(self._codes) for part in _DATE_PARTS):
            raise UsageError("--time-pattern needs a year, a month and a day, as in %Y%m%d-%H%M%S, or %s alone")
        body = "".join(f"({_FIELDS[p]})" if p in _FIELDS else ".*?" if p[0] == "*" else re.escape(p) for p in parts)
        # The last match is the most particular one. None begins or ends inside a number.
        edge = r"(?!(?<=\d)\d)"
        self._regex = re.compile(rf".*{edge}{body}{edge}", re.IGNORECASE | re.DOTALL | re.ASCII)

    def __call__(self, path: Path) -> Origin:
        match = self._regex.match(series := str(absolute(path)))
        if not match:
            raise InputError(f"{path}: the name does not hold a time like {self._pattern}")
        for group in range(len(self._codes), 0, -1):
            series = f"{series[: match.start(group)]}*{series[match.end(group) :]}"
        return Origin(self._utc_s(path, match), re.sub(r"\*+", "*", series))

    def _utc_s(self, path: Path, match: re.Match[str]) -> float:
        if self._codes == ["%s"]:
            return float(match[1])
        try:
            moment = datetime.strptime(" ".join(match.groups()).upper(), " ".join(self._codes))
        except ValueError:
            raise InputError(f"{path}: the name does not hold a valid time like {self._pattern}") from None
        try:
            return _to_utc_s(moment, self._zone)
        except ValueError as error:
            raise InputError(f"{path}: {error}") from None


def _to_utc_s(moment: datetime, zone: tzinfo | None) -> float:
    if not 1800 <= moment.year <= 9000:
        raise ValueError(f"the year {moment.year} is not that of a recording")
    moment = moment.replace(tzinfo=moment.tzinfo or zone)
    first, second = moment.timestamp(), moment.replace(fold=1).timestamp()
    if first != second:
        fault = "happens twice" if first < second else "does not exist"
        raise ValueError(f"{moment:%Y-%m-%d %H:%M} {fault}, as the clocks change; {_BY_HAND}")
    return first
