"""Reads stored timelines, of this release and of every earlier one.

Unknown types and fields are passed over. A line that was cut short is skipped if it ends the file or its run; any
other damage is an error that names the line.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import DecodeError

from streamseg.errors import InputError
from streamseg.timeline.records import GapRecord, Record, SpanRecord, StartRecord, from_json, from_plain_line
from streamseg.timeline.table import Timeline, to_timelines

MAX_LINE_CHARACTERS = 1 << 20
_PADDING = "\0\ufeff \t\r\n"
"""A power cut can leave zeros at the end of a file."""
_NO_RECORD = "not a record of a JSONL timeline"


class _CutShortError(ValueError):
    """A line begins as a record does, and is not whole."""


def read_timelines(path: Path) -> list[Timeline]:
    """The timeline of each source in a file."""
    # Half of a live file's lines are `change` records. They add nothing to its spans, so they are not even parsed.
    return to_timelines(read_records(path, skip=('{"type": "change"',)))


def read_records(path: Path, source: str | None = None, *, skip: tuple[str, ...] = ()) -> Iterator[Record]:
    """The records of a file, or of one source, which must be in it. Lines that begin as in `skip` are not read."""
    return (record for _, record in _parse(_lines(path), str(path), source, skip))


def read_lines(path: Path, source: str | None = None) -> Iterator[str]:
    """The lines of the same records, with whatever this release does not know in them."""
    return (line.strip(_PADDING) + "\n" for line, _ in _parse(_lines(path), str(path), source))


def parse_records(lines: Iterable[str], name: str) -> Iterator[Record]:
    return (record for _, record in _parse(lines, name))


def salvage_records(lines: Iterable[bytes]) -> Iterator[Record]:
    """For the daemon, which must carry on: a damaged line is left out."""
    for line in lines:
        with suppress(ValueError):
            yield parse_record(line.decode(errors="replace"))


def parse_record(line: str) -> Record:
    """Raises `ValueError` with the cause."""
    try:
        record: Record = from_plain_line(line)
    except (DecodeError, RecursionError):
        record = _parse_unusual(line.strip(_PADDING))
    if isinstance(record, (SpanRecord, GapRecord)):
        start_utc, end_utc = record.start_utc, record.end_utc
        if record.end < record.start or (start_utc is not None and end_utc is not None and end_utc < start_utc):
            raise ValueError("this record ends before it starts")
    return record


def _parse_unusual(text: str) -> Record:
    """Such as a newer release's record, a null, or a file name that is not UTF-8."""
    try:
        fields = json.loads(text)
    except json.JSONDecodeError as error:
        if not text.startswith("{"):
            raise ValueError(_NO_RECORD) from None
        if error.msg == "Extra data":
            raise ValueError("text follows the record") from None
        raise _CutShortError(_NO_RECORD) from None
    except RecursionError:
        raise ValueError(_NO_RECORD) from None
    if not (isinstance(fields, dict) and "type" in fields):
        raise ValueError(_NO_RECORD)
    return from_json(fields)


def _parse(
    lines: Iterable[str], name: str, source: str | None = None, skip: tuple[str, ...] = ()
) -> Iterator[tuple[str, Record]]:
    cut_short: InputError | None = None
    found = source is None
    for number, line in enumerate(lines, 1):
        if line.startswith(skip):
            continue
        try:
            record = parse_record(line)
        except ValueError as error:
            if not line.strip(_PADDING):
                continue
            damage = cut_short or InputError(f"{name}, line {number}: {error}")
            if cut_short or not isinstance(error, _CutShortError):
                raise damage from None
            cut_short = damage
            continue
        if cut_short and not isinstance(record, StartRecord):
            raise cut_short
        cut_short = None
        if source is None or record.source == source:
            found = True
            yield line, record
    if not found:
        raise InputError(f"{name} holds no source named {source!r}")


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        yield from iter(partial(file.readline, MAX_LINE_CHARACTERS), "")
