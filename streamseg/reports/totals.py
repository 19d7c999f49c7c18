"""How long each label was on the air, for each source and period."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from math import inf

import numpy as np

from streamseg.errors import UsageError
from streamseg.reports.periods import Days, Period, period_edges
from streamseg.reports.schedule import Schedule
from streamseg.reports.stations import Station
from streamseg.timeline.table import Timeline

NOTABLE_OVERLAP_S = 60.0


@dataclass(frozen=True)
class Total:
    source: str
    period: tuple[float, float] | None
    """In UTC. None for an undated timeline."""
    label_s: dict[str, float]
    """Has every label that the source's models can write."""
    not_observed_s: float

    @property
    def observed_s(self) -> float:
        return sum(self.label_s.values())


def find_totals(
    stations: Iterable[Station], days: Days, period: Period, schedule: Schedule | None, warn: Callable[[str], None]
) -> Iterator[list[Total]]:
    """The periods of each dated source, and one total for each undated timeline. Only time in `schedule` counts."""
    for station in stations:
        source, settled = station.timeline.source, station.timeline.settled()
        if settled.dated:
            if (overlap_s := _labelled_s(station.timeline) - _labelled_s(settled)) >= NOTABLE_OVERLAP_S:
                warn(f"{source}: {overlap_s:.0f} s are in more than one timeline or run, and count once")
            if totals := _by_period(Station(settled, station.labels), days, period, schedule):
                yield totals
        elif schedule:
            raise UsageError(
                f"{source} has no clock time for --hours or --days; label it with --start-time or --time-pattern"
            )
        else:
            yield [_whole(Station(settled, station.labels))]


def add_up(totals: list[Total]) -> Total:
    """One source's consecutive periods as one."""
    label_s: Counter[str] = Counter()
    for total in totals:
        label_s.update(total.label_s)
    first, last = totals[0].period, totals[-1].period
    period = (first[0], last[1]) if first and last else None
    not_observed_s = sum(total.not_observed_s for total in totals)
    return replace(totals[0], period=period, label_s=dict(label_s), not_observed_s=not_observed_s)


def _whole(station: Station) -> Total:
    timeline, labels = station
    edges = np.array([0.0, timeline.stretches["end"].max(initial=0.0)])
    label_s = dict.fromkeys(labels, 0.0) | {label: float(found[0]) for label, found in timeline.seconds(edges).items()}
    return Total(timeline.source, None, label_s, max(0.0, float(edges[1]) - sum(label_s.values())))


def _by_period(station: Station, days: Days, period: Period, schedule: Schedule | None) -> list[Total]:
    timeline, labels = station
    start = timeline.stretches["start"].min(initial=inf) if days.start_utc == -inf else days.start_utc
    end = timeline.stretches["end"].max(initial=-inf) if days.end_utc == inf else days.end_utc
    if start >= end:
        return []
    edges = np.clip(period_edges(start, end, period, days.zone), days.start_utc, days.end_utc)
    # Cut the periods wherever the schedule begins or ends, and add up the parts that it holds.
    cuts, counts = edges, np.ones(len(edges) - 1)
    if schedule:
        cuts = np.union1d(edges, list(schedule.edges(edges[0], edges[-1], days.zone)))
        counts = np.array([schedule.holds(middle, days.zone) for middle in ((cuts[:-1] + cuts[1:]) / 2).tolist()])
    firsts = cuts.searchsorted(edges[:-1])
    lengths = np.add.reduceat(np.diff(cuts) * counts, firsts).tolist()
    seconds = dict.fromkeys(labels, np.zeros(len(counts))) | timeline.seconds(cuts)
    columns = {label: np.add.reduceat(each * counts, firsts).round(3).tolist() for label, each in seconds.items()}
    totals = []
    for index, (times, length_s) in enumerate(zip(pairwise(edges.tolist()), lengths, strict=True)):
        if length_s:
            label_s = {label: column[index] for label, column in columns.items()}
            totals.append(Total(timeline.source, times, label_s, max(0.0, length_s - sum(label_s.values()))))
    return totals


def _labelled_s(timeline: Timeline) -> float:
    return float((timeline.stretches["end"] - timeline.stretches["start"]).sum(where=~timeline.stretches["gap"]))
