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

import numpy as np
from numpy.lib.recfunctions import repack_fields

from streamseg.timeline.periods import Period, period_edges
from streamseg.timeline.table import Timeline

NOTABLE_OVERLAP_S = 60.0
SPOOL_BYTES = 64 << 20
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


def find_totals(timelines: Iterable[Timeline], scope: Scope, warn: Callable[[str], None]) -> Iterator[list[Total]]:
    """The periods of each dated source, and one total for each undated timeline.

    A source's files may come in any order, so they wait in a temporary file: memory holds one source at a time.
    """
    undated = []
    places: dict[str, list[int]] = defaultdict(list)
    with SpooledTemporaryFile(SPOOL_BYTES) as spool:
        for timeline in timelines:
            if timeline.dated:
                pieces = timeline.pieces[["start", "end", "gap", "name"]]
                places[scope.name or _station(timeline)].append(spool.tell())
                inside = (pieces["end"] > scope.start_utc) & (pieces["start"] < scope.end_utc)
                pickle.dump(repack_fields(pieces[inside]), spool)
            else:
                undated.append([_whole(timeline.settled())])
        for station in sorted(places):
            parts = []
            for place in places[station]:
                spool.seek(place)
                parts.append(pickle.load(spool))
            if totals := _by_period(Timeline(station, True, np.concatenate(parts)), scope, warn):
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


def _station(timeline: Timeline) -> str:
    """A live source has a name. Recordings belong together when their paths differ in the time alone."""
    if "size" not in timeline.header:
        return timeline.source
    series = str(timeline.header.get("series") or PurePath(timeline.source).with_name("*"))
    return re.sub(r"\*([-_./ :T]?\*)+", "*", _DATE_FOLDERS.sub("*", series))


def _whole(timeline: Timeline) -> Total:
    edges = np.array([0.0, timeline.pieces["end"].max(initial=0.0)])
    label_s = {label: float(seconds[0]) for label, seconds in timeline.seconds(edges).items()}
    return Total(timeline.source, None, label_s, max(0.0, float(edges[1]) - sum(label_s.values())))


def _by_period(timeline: Timeline, scope: Scope, warn: Callable[[str], None]) -> list[Total]:
    settled = timeline.settled()
    if (overlap_s := _labelled_s(timeline) - _labelled_s(settled)) >= NOTABLE_OVERLAP_S:
        warn(f"{timeline.source}: {overlap_s:.0f} s are in more than one timeline or run, and count once")
    start = settled.pieces["start"].min(initial=inf) if scope.start_utc == -inf else scope.start_utc
    end = settled.pieces["end"].max(initial=-inf) if scope.end_utc == inf else scope.end_utc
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
    return float((timeline.pieces["end"] - timeline.pieces["start"]).sum(where=~timeline.pieces["gap"]))
