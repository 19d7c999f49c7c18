"""Wall-clock time: seconds since 1970 in the program, RFC 3339 with milliseconds in a timeline."""

from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from streamseg.errors import UsageError

DAY_S = 86_400
_EPOCH = datetime(1970, 1, 1)


def format_utc(utc_s: float) -> str:
    """Such as `2026-03-29T00:59:58.300Z`, to the nearest millisecond. The first ten characters are the date."""
    return (_EPOCH + timedelta(milliseconds=round(utc_s * 1000))).isoformat(timespec="milliseconds") + "Z"


def parse_utc(text: str) -> float:
    """The inverse of `format_utc`. Any offset is accepted, and none means UTC. Raises `ValueError`."""
    moment = datetime.fromisoformat(text)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def find_zone(name: str) -> tzinfo:
    """A zone by its IANA name in any letter case, or a fixed offset such as `+02:00`."""
    if name.upper() == "UTC":
        return UTC
    try:
        return (datetime.strptime(name, "%z").tzinfo or UTC) if name.startswith(("+", "-")) else ZoneInfo(name)
    except (ValueError, KeyError, OSError):
        if known := [zone for zone in available_timezones() if zone.lower() == name.lower()]:
            return ZoneInfo(known[0])
        raise UsageError(f"unknown time zone {name!r}; use a name such as Europe/Paris, or +02:00") from None
