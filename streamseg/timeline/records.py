"""The lines of a timeline as frozen types, and their JSON (docs/timeline.md).

`start` and `end` are seconds of audio from the start of the run. A field named `*_utc` is seconds since 1970 here, RFC
3339 in JSON, and None in an undated timeline. The limits on values are checked when a record is read.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, Any, cast, get_args

import msgspec
from msgspec import Meta, Struct

from streamseg.text import json_line
from streamseg.timeline.utc import format_utc, parse_utc
from streamseg.version import __version__

FORMAT = 1
MAX_RUN_S = 1e10
TRIPPED, CLEARED = "tripped", "cleared"
_EARLIEST_UTC, _LATEST_UTC = parse_utc("1700-01-01"), parse_utc("9900-01-01")

if TYPE_CHECKING:
    Utc = float
else:

    class Utc(float):
        """Any float will do in a record. A type of its own makes msgspec hand the stamp's text to `_read_stamp`."""


_Seconds = Annotated[float, Meta(ge=0, lt=MAX_RUN_S)]
_Name = Annotated[str, Meta(min_length=1)]


class Record(Struct, frozen=True, gc=False, tag_field="type", tag="unknown"):
    """One line of a timeline. A line of a type that a later release has added is read as this class itself."""

    source: str

    @property
    def utc(self) -> float | None:
        """The moment that it stands at: its `start_utc`, or for an `end` record its `end_utc`."""
        return getattr(self, "start_utc", getattr(self, "end_utc", None))


class StartRecord(Record, frozen=True, kw_only=True, tag="start"):
    """Opens a run, and each daily file of it. Only the run of an input file has `size`, `mtime` and `options`."""

    format: Annotated[int, Meta(le=FORMAT)] = FORMAT
    version: str = __version__
    model: str = ""
    model_hash: str = ""
    labels: tuple[str, ...] = ()
    """All that the model can write, if those are not the usual six."""
    size: int | None = None
    mtime: float | None = None
    options: dict[str, Any] | None = None
    start_utc: Utc | None = None
    series: str | None = None


class SpanRecord(Record, frozen=True, tag="span"):
    start: _Seconds
    end: _Seconds
    label: _Name
    confidence: float | None = None
    level_dbfs: float | None = None
    start_utc: Utc | None = None
    end_utc: Utc | None = None


class GapRecord(Record, frozen=True, tag="gap"):
    start: _Seconds
    end: _Seconds
    reason: _Name
    start_utc: Utc | None = None
    end_utc: Utc | None = None


class ChangeRecord(Record, frozen=True, tag="change"):
    """A label has just begun. Its span follows when it ends."""

    start: float
    label: str
    start_utc: Utc | None = None


class TitleRecord(Record, frozen=True, tag="title"):
    """The stream's title has changed. An empty one was withdrawn."""

    start: float
    title: str = ""
    start_utc: Utc | None = None


class AlarmRecord(Record, frozen=True, tag="alarm"):
    """An alarm tripped or cleared at `start_utc`. The fault itself lasted from `since_utc` to `until_utc`."""

    alarm: str
    state: str
    message: str
    start_utc: Utc
    since_utc: Utc
    start: float | None = None
    until_utc: Utc | None = None
    cause: str | None = None
    title: str | None = None
    """What was on the air when the fault began."""
    clips: tuple[str, ...] = ()
    """Paths from the timeline's folder. The files may not exist yet, or any more."""


class OpenAlarmRecord(AlarmRecord, frozen=True, tag="open_alarm"):
    """Restates, in a later daily file, the trip of an alarm that has not cleared."""


class EndRecord(Record, frozen=True, tag="end"):
    duration: float
    lost: float = 0.0
    end_utc: Utc | None = None


StretchRecord = SpanRecord | GapRecord
_Known = StartRecord | StretchRecord | ChangeRecord | TitleRecord | AlarmRecord | OpenAlarmRecord | EndRecord
_TYPES = {kind.__struct_config__.tag: kind for kind in get_args(_Known)}


def to_json(record: Record) -> dict[str, Any]:
    fields: dict[str, Any] = {"type": record.__struct_config__.tag}
    for name, value in msgspec.structs.asdict(record).items():
        if value is not None and value != ():
            fields[name] = format_utc(value) if name.endswith("_utc") else value
    return fields


def to_line(record: Record) -> str:
    return json_line(to_json(record))


def from_json(fields: dict[str, Any]) -> Record:
    """Unknown fields and nulls are left out. Raises `ValueError` with the cause."""
    kind, version = str(fields.get("type")), fields.get("format")
    if kind not in _TYPES:
        if (meant := kind.strip(" .").lower()) in ("span", "gap"):
            raise ValueError(f"write the type {kind!r} as {meant!r}")
        return Record(str(fields.get("source", "")))
    if kind == "start" and isinstance(version, int | float) and version > FORMAT:
        raise ValueError(
            f"this timeline has format {version}, and this release reads up to {FORMAT}; upgrade streamseg"
        )
    given = {name: value for name, value in fields.items() if value is not None}
    try:
        record: Record = msgspec.convert(given, _TYPES[kind], strict=False, dec_hook=_read_stamp)
    except msgspec.ValidationError as error:
        raise ValueError(f"this {kind} record cannot be used: {str(error).replace('$.', '')}") from None
    return record


def _parse_stamp(_: type, text: str) -> float:
    if not _EARLIEST_UTC < (utc_s := parse_utc(text)) < _LATEST_UTC:
        raise ValueError(f"{text} is out of range")
    return Utc(utc_s)


# Most spans start where the last one ended.
_read_stamp = cast(Callable[[type, str], float], lru_cache(maxsize=4)(_parse_stamp))
from_plain_line = msgspec.json.Decoder(_Known, dec_hook=_read_stamp).decode
"""The same as `from_json`, several times faster, for a line that needs none of its allowances."""
