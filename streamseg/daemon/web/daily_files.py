"""Finds what a source's daily files hold for a window of time, and reads no more of them than that takes."""

import mmap
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from math import inf
from pathlib import Path

import numpy as np

from streamseg.reports.incidents import Incident, find_incidents
from streamseg.timeline.reader import salvage_records
from streamseg.timeline.records import Record, StretchRecord
from streamseg.timeline.skim import skim_stretches
from streamseg.timeline.table import Stretches, Timeline
from streamseg.timeline.utc import DAY_S, format_utc

LONGEST_TRIP_S = 3600
"""An alarm's first record follows the beginning of its fault. It is looked for this far into the next day."""
_ALARMS = (b'"since_utc"',)
_TITLES = (b'"type": "title"', b'"type": "start"')
_Text = mmap.mmap | bytes


def read_stretches(folder: Path, start_utc: float, end_utc: float, unstored: Sequence[Stretches] = ()) -> Timeline:
    """The spans and gaps that reach into the window, settled."""
    texts = map(_mapped, _paths(folder, start_utc, end_utc))
    parts = [skim_stretches(_lines_for(text, start_utc, end_utc)) for text in texts]
    rows = np.concatenate([*parts, *unstored])
    return Timeline("", True, rows[(rows["end"] > start_utc) & (rows["start"] < end_utc)]).settled()


def read_incidents(folder: Path, start_utc: float, end_utc: float, *, with_texts: bool = False) -> list[Incident]:
    """Those that reach into the window, with their true beginnings and ends.

    Messages and titles may lie in further records, which are read only `with_texts`.
    """
    records: dict[Path, tuple[Record, ...]] = {}

    def with_files(paths: Iterable[Path], marks: tuple[bytes, ...]) -> list[Incident]:
        records.update((path, _marked_records(path, marks)) for path in paths)
        incidents = find_incidents((folder, record) for found in records.values() for record in found)
        return [each for each in incidents if each.start_utc < end_utc and (each.end_utc or inf) >= start_utc]

    incidents = with_files(_paths(folder, start_utc, end_utc + LONGEST_TRIP_S), _ALARMS)
    if any(incident.end_utc is None for incident in incidents):
        for later in sorted(path for path in folder.glob("????-??-??.jsonl") if path > max(records)):
            incidents = with_files([later], _ALARMS)
            if all(incident.end_utc for incident in incidents):
                break
    if with_texts and incidents:
        beginnings = {path for each in incidents for path in _paths(folder, each.start_utc, each.start_utc)}
        incidents = with_files(beginnings, _ALARMS + _TITLES)
    return incidents


def _paths(folder: Path, start_utc: float, end_utc: float) -> list[Path]:
    days = range(int(start_utc // DAY_S), int(end_utc // DAY_S) + 1)
    return [folder / f"{format_utc(day * DAY_S)[:10]}.jsonl" for day in days]


def _mapped(path: Path) -> _Text:
    """A missing file is an empty one, and those cannot be mapped."""
    with suppress(FileNotFoundError, ValueError), path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return b""


def _marked_lines(text: _Text, mark: bytes, offset: int = 0) -> Iterator[tuple[bytes, int]]:
    """Each whole line that has `mark` at or after `offset`, and where it ends."""
    while (found := text.find(mark, offset)) >= 0 and (offset := text.find(b"\n", found) + 1):
        yield text[text.rfind(b"\n", 0, found) + 1 : offset], offset


def _next_stretch(text: _Text, offset: int) -> tuple[float, int]:
    """The end of the next span or gap, in UTC and in the file. They are stored in the order of time."""
    for line, line_end in _marked_lines(text, b'"end_utc"', offset):
        for record in salvage_records([line]):
            if isinstance(record, StretchRecord) and record.end_utc:
                return record.end_utc, line_end
    return inf, text.rfind(b"\n") + 1


def _lines_for(text: _Text, start_utc: float, end_utc: float) -> memoryview:
    """The part of a file that holds a window, and up to a page more on each side."""
    pages = range(0, len(text), mmap.PAGESIZE)
    first = bisect_left(pages, start_utc, key=lambda offset: _next_stretch(text, offset)[0])
    last = bisect_left(pages, end_utc, first, key=lambda offset: _next_stretch(text, offset)[0])
    start = text.rfind(b"\n", 0, max(0, first - 1) * pages.step) + 1
    return memoryview(text)[start : _next_stretch(text, last * pages.step)[1]]


def _marked_records(path: Path, marks: tuple[bytes, ...]) -> tuple[Record, ...]:
    with suppress(FileNotFoundError):
        state = path.stat()
        return _search(path, marks, (state.st_size, state.st_mtime_ns))
    return ()


@lru_cache(maxsize=1024)
def _search(path: Path, marks: tuple[bytes, ...], _version: tuple[int, int]) -> tuple[Record, ...]:
    return tuple(salvage_records(line for mark in marks for line, _ in _marked_lines(_mapped(path), mark)))
