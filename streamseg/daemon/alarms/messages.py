"""What people read about an alarm. Times are in this machine's zone, which they name."""

import time

from msgspec.structs import replace

from streamseg.timeline.records import AlarmRecord

TEST = "test"


def trial_alarm() -> AlarmRecord:
    return AlarmRecord("streamseg", TEST, TEST, "this is only a test", time.time(), time.time())


def headline(alarm: AlarmRecord) -> str:
    return f"{alarm.source}: {alarm.alarm} {alarm.state}"


def sentence(alarm: AlarmRecord) -> str:
    return f"{headline(alarm)}: {alarm.message}"


def trip_message(cause: str, since_utc: float) -> str:
    return f"{cause}, since {_local(since_utc)}"


def clear_message(why: str, trip: AlarmRecord, until_utc: float) -> str:
    times = f"from {_local(trip.since_utc)} to {_local(until_utc)}"
    return f"{why} after {_length(until_utc - trip.since_utc)}: {trip.cause or trip.alarm}, {times}"


def reminder(trip: AlarmRecord, now_utc: float) -> AlarmRecord:
    message = f"not cleared after {_length(now_utc - trip.since_utc)}: {trip.message}"
    return replace(trip, message=message, start_utc=now_utc, start=None)


def _local(utc_s: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(round(utc_s, 3)))


def _length(seconds: float) -> str:
    minutes, seconds = divmod(max(0, round(seconds)), 60)
    counts = {"h": minutes // 60, "min": minutes % 60, "s": seconds}
    return " ".join(f"{count} {unit}" for unit, count in counts.items() if count) or "0 s"
