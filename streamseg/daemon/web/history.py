"""A window on a source's stored files, at the detail that a screen can show. As a program, it serves `Historian`."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from msgspec import structs

from streamseg.errors import InputError
from streamseg.timeline.reader import salvage_records
from streamseg.timeline.records import CLEARED, AlarmRecord, Record
from streamseg.timeline.table import STRETCH, Timeline, only_timeline, to_timelines
from streamseg.timeline.utc import DAY_S, format_utc

TAIL_BYTES = 1 << 15
_Piece = tuple[float, float, bool, str]


def history(source: str, folder: Path, start_utc: float, end_utc: float, bins: int) -> dict[str, Any]:
    """Times in the lists are seconds from `start_utc`."""
    days = range(int(start_utc // DAY_S), int(end_utc // DAY_S) + 1)
    paths = (folder / f"{format_utc(day * DAY_S)[:10]}.jsonl" for day in days)
    records = [structs.replace(record, source=source) for path in paths for record in _since(path, start_utc)]
    timeline = only_timeline([each for each in to_timelines(records) if each.dated], source).settled()
    shown = timeline.stretches[(timeline.stretches["end"] > start_utc) & (timeline.stretches["start"] < end_utc)]
    pieces = _joined(timeline := replace(timeline, stretches=shown))
    if coarse := len(pieces) > bins:
        rows = [
            (start, end, 0, 0, gap, name, 0, 0) for start, end, gap, name in _binned(timeline, start_utc, end_utc, bins)
        ]
        pieces = _joined(replace(timeline, stretches=np.array(rows, STRETCH)))

    def within(start: float, end: float) -> dict[str, float]:
        return {"start": round(max(start, start_utc) - start_utc, 3), "end": round(min(end, end_utc) - start_utc, 3)}

    return {
        "source": source,
        "start_utc": format_utc(start_utc),
        "end_utc": format_utc(end_utc),
        "coarse": coarse,
        "pieces": [within(start, end) | {"reason" if gap else "label": name} for start, end, gap, name in pieces],
        "alarms": [
            within(start, end) | {"alarm": name}
            for start, end, name in _cleared_alarms(records)
            if start < end_utc and end > start_utc
        ],
    }


def _since(path: Path, start_utc: float) -> Iterator[Record]:
    """Files are in the order of time, so a short window needs only their ends."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        size, tail_bytes = file.seek(0, os.SEEK_END), TAIL_BYTES
        while tail_bytes < size:
            file.seek(size - tail_bytes)
            first = next((record for record in _records(file) if not isinstance(record, AlarmRecord)), None)
            if first and first.utc is not None and first.utc <= start_utc:
                break
            tail_bytes *= 2
        file.seek(max(0, size - tail_bytes))
        yield from _records(file)


def _records(file: BinaryIO) -> Iterator[Record]:
    """Spans, gaps and alarms. A damaged line leaves a hole in the picture, and does not take the rest with it."""
    return salvage_records(line for line in file if b'"span"' in line or b'"gap"' in line or b'"alarm"' in line)


def _binned(timeline: Timeline, start_utc: float, end_utc: float, bins: int) -> Iterator[_Piece]:
    """Each bin's main label. Any gap wins its bin, so that no outage is hidden."""
    width_s = (end_utc - start_utc) / bins
    # Bins lie on a fixed grid, so that the picture does not shimmer as the window moves.
    edges = (start_utc // width_s + np.arange(bins + 2)) * width_s
    edges = edges.clip(timeline.stretches["start"][0], timeline.stretches["end"][-1])
    winners: list[tuple[bool, str] | None] = [None] * (bins + 1)
    for gap in (False, True):
        if seconds := timeline.seconds(edges, gaps=gap):
            names, table = list(seconds), np.stack(list(seconds.values()))
            for index in (table.max(axis=0) > 1e-4).nonzero()[0]:
                winners[index] = gap, names[table[:, index].argmax()]
    for (start, end), winner in zip(pairwise(edges.tolist()), winners, strict=True):
        if winner:
            yield start, end, *winner


def _joined(timeline: Timeline) -> list[_Piece]:
    rows: list[_Piece] = timeline.joined().stretches[["start", "end", "gap", "name"]].tolist()
    return rows


def _cleared_alarms(records: list[Record]) -> Iterator[tuple[float, float, str]]:
    for record in records:
        if isinstance(record, AlarmRecord) and record.state == CLEARED:
            yield record.since_utc, record.start_utc, record.alarm


def _serve() -> None:
    os.nice(10)
    for line in sys.stdin:
        number, source, folder, *window = json.loads(line)
        try:
            print(number, "ok", json.dumps(history(source, Path(folder), *window)), flush=True)
        except (InputError, OSError) as error:
            print(number, "error", json.dumps(getattr(error, "strerror", None) or str(error)), flush=True)


if __name__ == "__main__":
    _serve()
