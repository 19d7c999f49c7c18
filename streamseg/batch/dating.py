"""When a recording began: from a time that the user gives, or from its file name."""

import re
from datetime import datetime, tzinfo
from pathlib import Path

from streamseg.errors import InputError, UsageError

_FIELDS = {
    "%Y": r"\d{4}",
    **dict.fromkeys(("%y", "%m", "%d", "%H", "%M", "%S"), r"\d\d"),
    "%j": r"\d{3}",
    "%b": r"[a-z]{3}",
    "%f": r"\d{1,6}",
    "%z": r"Z|[+-]\d\d:?\d\d",
    "%s": r"\d{9,10}",
}
_DATE_PARTS = ({"%Y", "%y"}, {"%m", "%b", "%j"}, {"%d", "%j"})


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

    def __call__(self, path: Path) -> float:
        """Seconds since 1970."""
        match = self._regex.match(str(path.absolute()))
        if not match:
            raise InputError(f"{path}: the name does not hold a time like {self._pattern}")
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
        raise ValueError(f"{moment:%Y-%m-%d %H:%M} {fault}, as the clocks change; give --start-time with a UTC offset")
    return first
