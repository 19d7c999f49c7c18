"""How long each label was on the air, for each source and period."""

import pickle
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import tzinfo
from itertools import pairwise
from math import inf
from pathlib import PurePath
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

import numpy as np

from streamseg.reports.periods import Period, period_edges
from streamseg.timeline.records import StartRecord
from streamseg.timeline.table import STRETCH, Timeline

NOTABLE_OVERLAP_S = 60.0
SPOOL_BYTES = 64 << 20
_COLUMNS = ("start", "end", "gap", "name")
_DATE_FOLDERS = re.compile(r"(?<![^/])(19|20)\d\d([-_/]?\d\d){0,3}(?=/)")


@dataclass(frozen=True)
class Total:
    source: str
    period: tuple[float, float] | None
    """In UTC. None for an undated timeline."""
    label_s: dict[str, float]
    not_observed_s: float

    @property
    def observed_s(self) -> float:
        return sum(self.label_s.values())


@dataclass(frozen=True)
class Scope:
    period: Period
    zone: tzinfo | None
    start_utc: float = -inf
    end_utc: float = inf
    name: str | None = None
    """Total every dated timeline as one source of this name."""


class _Part(NamedTuple):
    """A dated timeline whose stretches wait in the temporary file."""

    start_utc: float
    end_utc: float
    place: int
    source: str
    header: StartRecord | None


def find_totals(timelines: Iterable[Timeline], scope: Scope, warn: Callable[[str], None]) -> Iterator[list[Total]]:
    """The periods of each dated source, and one total for each undated timeline.

    A source's files may come in any order, so they wait in a temporary file: memory holds one source at a time.
    """
    undated, parts = [], []
    with SpooledTemporaryFile(SPOOL_BYTES) as spool:
        for timeline in timelines:
            if timeline.dated:
                starts, ends = timeline.stretches["start"], timeline.stretches["end"]
                parts.append(_Part(starts.min(), ends.max(), spool.tell(), timeline.source, timeline.header))
                inside = (ends > scope.start_utc) & (starts < scope.end_utc)
                pickle.dump([timeline.stretches[column][inside] for column in _COLUMNS], spool)
            else:
                undated.append([_whole(timeline.settled())])
        stations = {scope.name: parts} if scope.name and parts else _stations(parts)
        for station in sorted(stations):
            loaded = []
            for part in stations[station]:
                spool.seek(part.place)
                loaded.append(pickle.load(spool))
            columns = map(np.concatenate, zip(*loaded, strict=True))
            stretches = np.asarray(np.rec.fromarrays(list(columns), [(column, STRETCH[column]) for column in _COLUMNS]))
            if totals := _by_period(Timeline(station, True, stretches), scope, warn):
                yield totals
    yield from undated


def add_up(totals: list[Total]) -> Total:
    """One source's consecutive periods as one."""
    label_s: Counter[str] = Counter()
    for total in totals:
        label_s.update(total.label_s)
    first, last = totals[0].period, totals[-1].period
    period = (first[0], last[1]) if first and last else None
    not_observed_s = sum(total.not_observed_s for total in totals)
    return replace(totals[0], period=period, label_s=dict(label_s), not_observed_s=not_observed_s)


def _stations(parts: list[_Part]) -> dict[str, list[_Part]]:
    """A live source has a name. Recordings belong together when their paths differ in the time alone.

    Those with no time in their names are one station for each folder, unless some were on the air together.
    """
    stations: dict[str, list[_Part]] = defaultdict(list)
    folders: dict[str, list[_Part]] = defaultdict(list)
    for part in parts:
        if not part.header or part.header.size is None:
            stations[part.source].append(part)
        elif series := part.header.series:
            stations[_without_dates(series)].append(part)
        else:
            folders[_without_dates(str(PurePath(part.source).parent / "*"))].append(part)
    for folder, found in folders.items():
        pairs = pairwise(sorted(found, key=lambda part: part.start_utc))
        together = any(later.start_utc < (one.start_utc + one.end_utc) / 2 for one, later in pairs)
        for part in found:
            stations[part.source if together or len(found) == 1 else folder].append(part)
    return stations


def _without_dates(path: str) -> str:
    return re.sub(r"\*([-_./ :T]?\*)+", "*", _DATE_FOLDERS.sub("*", path))


def _whole(timeline: Timeline) -> Total:
    edges = np.array([0.0, timeline.stretches["end"].max(initial=0.0)])
    label_s = {label: float(seconds[0]) for label, seconds in timeline.seconds(edges).items()}
    return Total(timeline.source, None, label_s, max(0.0, float(edges[1]) - sum(label_s.values())))


def _by_period(timeline: Timeline, scope: Scope, warn: Callable[[str], None]) -> list[Total]:
    settled = timeline.settled()
    if (overlap_s := _labelled_s(timeline) - _labelled_s(settled)) >= NOTABLE_OVERLAP_S:
        warn(f"{timeline.source}: {overlap_s:.0f} s are in more than one timeline or run, and count once")
    start = settled.stretches["start"].min(initial=inf) if scope.start_utc == -inf else scope.start_utc
    end = settled.stretches["end"].max(initial=-inf) if scope.end_utc == inf else scope.end_utc
    if start >= end:
        return []
    edges = np.clip(period_edges(start, end, scope.period, scope.zone), scope.start_utc, scope.end_utc)
    columns = {label: seconds.round(3).tolist() for label, seconds in settled.seconds(edges).items()}
    totals = []
    for index, (start, end) in enumerate(pairwise(edges.tolist())):
        label_s = {label: column[index] for label, column in columns.items()}
        totals.append(Total(timeline.source, (start, end), label_s, max(0.0, end - start - sum(label_s.values()))))
    return totals


def _labelled_s(timeline: Timeline) -> float:
    return float((timeline.stretches["end"] - timeline.stretches["start"]).sum(where=~timeline.stretches["gap"]))
