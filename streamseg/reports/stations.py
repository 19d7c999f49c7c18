"""Gathers the timelines of many files into one for each station."""

import pickle
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from pathlib import PurePath
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

import numpy as np

from streamseg.timeline.labels import LABELS
from streamseg.timeline.records import StartRecord
from streamseg.timeline.table import STRETCH, Timeline

SPOOL_BYTES = 64 << 20
_COLUMNS = ("start", "end", "gap", "name")
_DATE_FOLDERS = re.compile(r"(?<![^/])(19|20)\d\d([-_/]?\d\d){0,3}(?=/)")


class Station(NamedTuple):
    timeline: Timeline
    """Not settled yet. A dated one has only the columns `start`, `end`, `gap` and `name`."""
    labels: frozenset[str]
    """All that its models can write, so that a label which never came differs from one which could not."""


class _Part(NamedTuple):
    """A dated timeline whose stretches wait in the temporary file."""

    start_utc: float
    end_utc: float
    place: int
    source: str
    header: StartRecord | None
    labels: frozenset[str]


def find_stations(
    timelines: Iterable[Timeline], start_utc: float, end_utc: float, name: str | None = None
) -> Iterator[Station]:
    """Each dated source with its stretches that touch this time, then each undated timeline. `name` joins all dated.

    A source's files may come in any order, so they wait in a temporary file: memory holds one source at a time.
    """
    undated, parts = [], []
    with SpooledTemporaryFile(SPOOL_BYTES) as spool:
        for timeline in timelines:
            if timeline.dated:
                starts, ends = timeline.stretches["start"], timeline.stretches["end"]
                place, labels = spool.tell(), _possible_labels(timeline)
                parts.append(_Part(starts.min(), ends.max(), place, timeline.source, timeline.header, labels))
                inside = (ends > start_utc) & (starts < end_utc)
                pickle.dump(([timeline.stretches[column][inside] for column in _COLUMNS], timeline.titles), spool)
            else:
                undated.append(spool.tell())
                pickle.dump(Station(timeline, _possible_labels(timeline)), spool)

        def load(place: int) -> Any:
            spool.seek(place)
            return pickle.load(spool)

        for source, found in sorted(({name: parts} if name and parts else _by_station(parts)).items()):
            tables, titles = zip(*(load(part.place) for part in found), strict=True)
            columns = [np.concatenate(column) for column in zip(*tables, strict=True)]
            stretches = np.asarray(np.rec.fromarrays(columns, [(column, STRETCH[column]) for column in _COLUMNS]))
            timeline = Timeline(source, True, stretches, titles=list(chain(*titles)))
            yield Station(timeline, frozenset(chain(*(part.labels for part in found))))
        yield from map(load, undated)


def _possible_labels(timeline: Timeline) -> frozenset[str]:
    """Release 0.1.0 did not list a model's own labels, so there they are known only by turning up."""
    found = frozenset(timeline.stretches["name"][~timeline.stretches["gap"]].tolist())
    if timeline.header and timeline.header.labels:
        return found.union(timeline.header.labels)
    return frozenset(LABELS) if found.issubset(LABELS) else found


def _by_station(parts: list[_Part]) -> dict[str, list[_Part]]:
    """A live source has a name. Recordings belong together when their paths differ in the time alone.

    Those with no time in their names are one station for each folder, unless some were on the air together.
    """
    stations: dict[str, list[_Part]] = defaultdict(list)
    folders: dict[str, list[_Part]] = defaultdict(list)
    all_series = {part.header.series for part in parts if part.header and part.header.series}
    for part in parts:
        if not part.header or part.header.size is None:
            stations[part.source].append(part)
        elif series := part.header.series or _series_fitting(part.source, all_series):
            stations[_without_dates(series)].append(part)
        else:
            folders[_without_dates(str(PurePath(part.source).parent / "*"))].append(part)
    for folder, found in folders.items():
        pairs = pairwise(sorted(found, key=lambda part: part.start_utc))
        together = any(later.start_utc < (one.start_utc + one.end_utc) / 2 for one, later in pairs)
        for part in found:
            stations[part.source if together or len(found) == 1 else folder].append(part)
    return stations


def _series_fitting(source: str, all_series: set[str]) -> str | None:
    """The one series to which a file belongs that was dated by hand, as in the repeated hour of a clock change."""
    names = [name for name in PurePath(source).parts if name != ".."]
    fitting = [
        series
        for series in all_series
        if re.fullmatch(
            re.escape("/".join(PurePath(series).parts[-len(names) :])).replace(r"\*", r"([^/]*\d[^/]*|[A-Za-z]{3})"),
            "/".join(names),
        )
    ]
    return fitting[0] if len(set(map(_without_dates, fitting))) == 1 else None


def _without_dates(path: str) -> str:
    return re.sub(r"\*([-_./ :T]?\*)+", "*", _DATE_FOLDERS.sub("*", path))
