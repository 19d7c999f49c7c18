"""One source's spans and gaps as a table, for counting and drawing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from math import nan
from sys import intern
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamseg.errors import InputError
from streamseg.timeline.records import Record
from streamseg.timeline.utc import parse_utc

EARLIEST_UTC, LATEST_UTC = parse_utc("1700-01-01"), parse_utc("9900-01-01")
Seconds = NDArray[np.float64]
Pieces = NDArray[np.void]
PIECE = np.dtype(
    [
        ("start", "f8"),  # UTC in a dated timeline, otherwise seconds of audio
        ("end", "f8"),
        ("run_start", "f8"),  # Always seconds of audio
        ("run_end", "f8"),
        ("gap", "?"),
        ("name", "O"),  # A span's label or a gap's reason
        ("confidence", "f4"),
        ("level_dbfs", "f4"),
    ]
)


@dataclass(frozen=True)
class Timeline:
    source: str
    dated: bool
    pieces: Pieces
    header: Record = field(default_factory=dict)
    """The source's last `start` record."""

    def settled(self) -> Self:
        """In order, with each moment once: a span counts before a gap, and then whichever began first."""
        spans, gaps = (_without_overlap(self.pieces[self.pieces["gap"] == gap]) for gap in (False, True))
        edges = np.unique(np.concatenate([part[key] for part in (spans, gaps) for key in ("start", "end")]))
        gap_at, span_at = _covering(gaps, edges[:-1]), _covering(spans, edges[:-1])
        bare = (gap_at >= 0) & (span_at < 0)
        gaps = gaps[gap_at[bare]]
        gaps["start"], gaps["end"] = edges[:-1][bare], edges[1:][bare]
        pieces = np.concatenate((spans, gaps))
        return replace(self, pieces=pieces[pieces["start"].argsort(kind="stable")])

    def from_zero(self) -> Self:
        """With `run_start` and `run_end` on one axis: a single run's audio, or else the time since the first piece."""
        starts, ends = self.pieces["run_start"], self.pieces["run_end"]
        if not starts[:1].any() and (starts[1:] >= ends[:-1]).all() and (starts < ends).all():
            return self
        settled = self.settled()
        zero, places = (self.pieces["start"].min(), 3) if self.dated else (0.0, 7)
        for key in ("start", "end"):
            settled.pieces[f"run_{key}"] = (settled.pieces[key] - zero).round(places)
        return settled

    def seconds(self, edges: Seconds, *, gaps: bool = False) -> dict[str, Seconds]:
        """The seconds of each label, or gap reason, between neighbouring edges. The timeline must be settled."""
        pieces = self.pieces[self.pieces["gap"] == gaps]
        totals = {}
        for name in dict.fromkeys(pieces["name"].tolist()):
            chosen = pieces["name"] == name
            starts, ends = pieces["start"][chosen], pieces["end"][chosen]
            last = np.maximum(starts.searchsorted(edges, "right") - 1, 0)
            so_far = (ends - starts).cumsum()[last] - (ends[last] - edges.clip(starts[last], ends[last]))
            totals[name] = np.diff(so_far)
        return totals


def to_timelines(records: Iterable[Record], name: str) -> list[Timeline]:
    """One timeline for each source, in the records' order. Undated runs of one source follow each other."""
    rows: dict[tuple[str, bool], list[tuple[Any, ...]]] = defaultdict(list)
    offsets: dict[str, float] = defaultdict(float)
    headers: dict[str, Record] = {}
    stamp, stamp_utc = "", nan  # Most pieces start where the last one ended, which saves parsing that time again.
    try:
        for record in records:
            kind, source = record["type"], record.get("source", "")
            if kind == "span" or kind == "gap":
                run_start, run_end = record["start"], record["end"]
                if dated := "start_utc" in record and "end_utc" in record:
                    start = stamp_utc if record["start_utc"] == stamp else parse_utc(record["start_utc"])
                    end = stamp_utc = parse_utc(stamp := record["end_utc"])
                    if not EARLIEST_UTC < start <= end < LATEST_UTC:
                        raise ValueError(f"{record['start_utc']} to {record['end_utc']} is out of order or range")
                else:
                    start, end = run_start + offsets[source], run_end + offsets[source]
                gap = kind == "gap"
                what = intern(record["reason" if gap else "label"])
                measures = record.get("confidence", nan), record.get("level_dbfs", nan)
                rows[source, dated].append((start, end, run_start, run_end, gap, what, *measures))
            elif kind == "start":
                headers[source] = record
                if earlier := rows.get((source, False)):
                    offsets[source] = earlier[-1][1]
        return [Timeline(*key, np.array(found, PIECE), headers.get(key[0], {})) for key, found in rows.items()]
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"{name}: a record holds an unreadable value ({error})") from None


def only_timeline(timelines: Sequence[Timeline], name: str) -> Timeline:
    """For a use that has room for one source. Without any, the timeline is empty."""
    if len(timelines) > 1:
        one, other = (f"{each.source!r} ({'dated' if each.dated else 'undated'})" for each in timelines[:2])
        raise InputError(f"{name} holds several sources, such as {one} and {other}; choose one with --source")
    return timelines[0] if timelines else Timeline("", False, np.empty(0, PIECE))


def _without_overlap(pieces: Pieces) -> Pieces:
    pieces = pieces[pieces["start"].argsort(kind="stable")]
    pieces["start"][1:] = np.maximum(pieces["start"][1:], np.maximum.accumulate(pieces["end"][:-1]))
    return pieces[pieces["start"] < pieces["end"]]


def _covering(pieces: Pieces, moments: Seconds) -> NDArray[np.intp]:
    """The index of the piece that holds each moment, or -1."""
    index = pieces["start"].searchsorted(moments, "right") - 1
    return np.where(moments < np.append(pieces["end"], -np.inf)[index], index, -1)
