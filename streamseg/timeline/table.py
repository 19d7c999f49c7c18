"""One source's spans and gaps as a table, for counting and drawing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from sys import intern
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamseg.errors import InputError
from streamseg.timeline.records import GapRecord, Record, SpanRecord, StartRecord, TitleRecord

Seconds = NDArray[np.float64]
Stretches = NDArray[np.void]
STRETCH = np.dtype(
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
    """The spans and gaps of one source, as rows of `STRETCH`."""

    source: str
    dated: bool
    stretches: Stretches
    header: StartRecord | None = None
    """The source's last `start` record."""
    titles: Sequence[TitleRecord | StartRecord] = ()
    """The records that decide the title, in the order of the file."""

    def settled(self) -> Self:
        """In order, with each moment once: a span counts before a gap, and then whichever began first."""
        starts, ends = self.stretches["start"], self.stretches["end"]
        if (starts[1:] >= ends[:-1]).all() and (starts <= ends).all():
            return replace(self, stretches=self.stretches[starts < ends])
        spans, gaps = (_without_overlap(self.stretches[self.stretches["gap"] == gap]) for gap in (False, True))
        edges = np.unique(np.concatenate([part[key] for part in (spans, gaps) for key in ("start", "end")]))
        gap_at, span_at = _covering(gaps, edges[:-1]), _covering(spans, edges[:-1])
        bare = (gap_at >= 0) & (span_at < 0)
        gaps = gaps[gap_at[bare]]
        gaps["start"], gaps["end"] = edges[:-1][bare], edges[1:][bare]
        stretches = np.concatenate((spans, gaps))
        return replace(self, stretches=stretches[stretches["start"].argsort(kind="stable")])

    def from_zero(self) -> Self:
        """With `run_start` and `run_end` on one axis: a single run's audio, or else the time since the first row."""
        starts, ends = self.stretches["run_start"], self.stretches["run_end"]
        if not starts[:1].any() and (starts[1:] >= ends[:-1]).all() and (starts < ends).all():
            return self
        settled = self.settled()
        zero, places = (self.stretches["start"].min(), 3) if self.dated else (0.0, 7)
        for key in ("start", "end"):
            settled.stretches[f"run_{key}"] = (settled.stretches[key] - zero).round(places)
        return settled

    def joined(self, *, by_audio: bool = False) -> Self:
        """With neighbours of one label, or one reason, as one row. They must touch in `start` or else in `run_start`.

        Confidence is averaged over time, and level over power.
        """
        rows = self.stretches
        if not len(rows):
            return self
        starts, ends = (rows["run_start"], rows["run_end"]) if by_audio else (rows["start"], rows["end"])
        differs = (rows["name"][1:] != rows["name"][:-1]) | (rows["gap"][1:] != rows["gap"][:-1])
        firsts = np.append(0, (differs | (starts[1:] != ends[:-1])).nonzero()[0] + 1)
        joined, lasts = rows[firsts], np.append(firsts[1:], len(rows)) - 1
        joined["end"], joined["run_end"] = rows["end"][lasts], rows["run_end"][lasts]
        with np.errstate(all="ignore"):
            weights = (ends - starts) / np.repeat(ends[lasts] - starts[firsts], lasts - firsts + 1)
            joined["confidence"] = np.add.reduceat(weights * rows["confidence"], firsts)
            joined["level_dbfs"] = 10 * np.log10(np.add.reduceat(weights * 10 ** (rows["level_dbfs"] / 10), firsts))
        return replace(self, stretches=joined)

    def seconds(self, edges: Seconds, *, gaps: bool = False) -> dict[str, Seconds]:
        """The seconds of each label, or gap reason, between neighbouring edges. The timeline must be settled."""
        stretches = self.stretches[self.stretches["gap"] == gaps]
        names = dict.fromkeys(stretches["name"].tolist())
        return {name: seconds_between(stretches, named(stretches, name), edges) for name in names}


def to_timelines(records: Iterable[Record]) -> list[Timeline]:
    """One timeline for each source, in the records' order. Undated runs of one source follow each other."""
    rows: dict[tuple[str, bool], list[tuple[Any, ...]]] = defaultdict(list)
    offsets: dict[str, float] = defaultdict(float)
    headers: dict[str, StartRecord] = {}
    titles: dict[str, list[TitleRecord | StartRecord]] = defaultdict(list)
    for record in records:
        source = record.source
        if isinstance(record, SpanRecord):
            gap, name, confidence, level = False, record.label, record.confidence, record.level_dbfs
        elif isinstance(record, GapRecord):
            gap, name, confidence, level = True, record.reason, None, None
        else:
            if isinstance(record, TitleRecord | StartRecord):
                titles[source].append(record)
            if isinstance(record, StartRecord):
                headers[source] = record
                if earlier := rows.get((source, False)):
                    offsets[source] = earlier[-1][1]
            continue
        start, end = record.start_utc, record.end_utc
        if not (dated := start is not None and end is not None):
            start, end = record.start + offsets[source], record.end + offsets[source]
        rows[source, dated].append((start, end, record.start, record.end, gap, intern(name), confidence, level))
    with np.errstate(over="ignore"):
        return [
            Timeline(source, dated, np.array(found, STRETCH), headers.get(source), titles[source])
            for (source, dated), found in rows.items()
        ]


def to_stretches(starts: ArrayLike, ends: ArrayLike, gaps: ArrayLike, names: ArrayLike) -> Stretches:
    """Dated rows of which only these columns are known. The others are 0."""
    rows = np.zeros(np.shape(starts), STRETCH)
    rows["start"], rows["end"], rows["gap"], rows["name"] = starts, ends, gaps, names
    return rows


def only_timeline(timelines: Sequence[Timeline], name: str) -> Timeline:
    """For a use that has room for one source. Without any, the timeline is empty."""
    if len(timelines) > 1:
        one, other = (f"{each.source!r} ({'dated' if each.dated else 'undated'})" for each in timelines[:2])
        raise InputError(f"{name} holds several sources, such as {one} and {other}; choose one with --source")
    return timelines[0] if timelines else Timeline("", False, np.empty(0, STRETCH))


def named(stretches: Stretches, *names: str) -> NDArray[np.bool_]:
    """Which rows have one of these labels or reasons. A plain comparison would drop a name's trailing NULs."""
    found = np.zeros(len(stretches), bool)
    for name in names:
        found |= stretches["name"] == np.array(name, object)
    return found


def seconds_between(stretches: Stretches, chosen: NDArray[np.bool_], edges: Seconds) -> Seconds:
    """How much of the time between neighbouring edges the chosen rows cover. The rows must be settled."""
    starts, ends = np.append(0.0, stretches["start"][chosen]), np.append(0.0, stretches["end"][chosen])
    last = starts[1:].searchsorted(edges, "right")
    so_far: Seconds = (ends - starts).cumsum()[last] - (ends[last] - edges.clip(starts[last], ends[last]))
    return np.diff(so_far)


def _without_overlap(stretches: Stretches) -> Stretches:
    stretches = stretches[stretches["start"].argsort(kind="stable")]
    stretches["start"][1:] = np.maximum(stretches["start"][1:], np.maximum.accumulate(stretches["end"][:-1]))
    return stretches[stretches["start"] < stretches["end"]]


def _covering(stretches: Stretches, moments: Seconds) -> NDArray[np.intp]:
    """The index of the stretch that holds each moment, or -1."""
    index = stretches["start"].searchsorted(moments, "right") - 1
    return np.where(moments < np.append(stretches["end"], -np.inf)[index], index, -1)
