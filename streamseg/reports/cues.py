"""Finds the pieces of music in a timeline.

The labels give *runs* of unbroken music. A change of title is moved to the break that it belongs to, or else cuts its
run. Runs under one title are then joined across short breaks.
"""

from collections.abc import Iterator
from itertools import pairwise
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from streamseg.reports.periods import Days, Period, period_edges
from streamseg.reports.titles import title_changes
from streamseg.timeline.labels import MUSIC, SPEECH_MUSIC, WITH_MUSIC, WITH_SPEECH
from streamseg.timeline.table import Seconds, Timeline, named, seconds_between
from streamseg.timeline.utc import DAY_S

MAX_BREAK_S = 8.0
"""A piece runs on across this much of anything else."""
MAX_TITLED_BREAK_S, MAX_TITLED_TALK_S = 30.0, 15.0
"""Under one title it runs on for longer: through a quiet passage, an outage, or talk that drowns the music."""
TITLE_REACH_S = 12.0
"""How far a title may arrive from the edge of the music that it belongs to."""
LAG_SAMPLES, MAX_LAG_SPREAD_S = 5, 1.5
MAX_FLICKER_S = 30.0
"""A title that gives way to the one before it within this time, as on a reconnection, is no change."""
LONGEST_S = DAY_S
"""Music that goes on for longer is cut at each midnight, so no more than this must be read around the wanted days."""
_SEAM_S = 0.05
"""Recordings that follow each other miss by this much."""


class Cue(NamedTuple):
    source: str
    dated: bool
    start: float
    """UTC if dated, and otherwise seconds of audio, like `end`."""
    end: float
    foreground_s: float
    background_s: float
    title: str


def find_cues(timeline: Timeline, days: Days, min_length_s: float) -> list[Cue]:
    """The pieces that begin on those days, in order."""
    timeline = timeline.settled()
    music = timeline.stretches[named(timeline.stretches, *WITH_MUSIC) & ~timeline.stretches["gap"]]
    if not len(music):
        return []
    apart = music["start"][1:] - music["end"][:-1] > _SEAM_S
    starts, ends = music["start"][np.append(True, apart)], music["end"][np.append(apart, True)]
    changes = _without_flicker(title_changes(timeline.titles))
    moments = _without_lag(np.array([moment for moment, _ in changes]), starts, ends).tolist()
    cuts = np.maximum.accumulate([-inf, *(_place(moment, starts, ends) for moment in moments)])
    titles = ["", *(title for _, title in changes)]

    run = starts.searchsorted(cuts) - 1
    inside = np.unique(cuts[(run >= 0) & (cuts < ends[run])])
    starts, ends = np.sort(np.append(starts, inside)), np.sort(np.append(ends, inside))
    under = cuts.searchsorted(starts, "right") - 1
    breaks, talk = starts[1:] - ends[:-1], _seconds(timeline, ends[:-1], starts[1:], *WITH_SPEECH)
    titled = np.array([bool(title) for title in titles])[under[1:]]
    bridged = (breaks <= MAX_BREAK_S) | (titled & (breaks <= MAX_TITLED_BREAK_S) & (talk <= MAX_TITLED_TALK_S))
    firsts = [0, *((~bridged | (under[1:] != under[:-1])).nonzero()[0] + 1).tolist(), len(starts)]

    runs = list(zip(starts.tolist(), ends.tolist(), strict=True))
    pieces = [
        (start, end, titles[under[first]])
        for first, stop in pairwise(firsts)
        for whole in [_trimmed(runs[first:stop], talk[first : stop - 1].tolist())]
        if round(whole[1] - whole[0], 3) >= min_length_s
        for start, end in (_on_days(*whole, days) if timeline.dated else [whole])
    ]
    starts, ends = (np.array([piece[edge] for piece in pieces]) for edge in (0, 1))
    amounts = (_seconds(timeline, starts, ends, label).round(3).tolist() for label in (MUSIC, SPEECH_MUSIC))
    return [
        Cue(timeline.source, timeline.dated, start, end, foreground_s, background_s, title)
        for (start, end, title), foreground_s, background_s in zip(pieces, *amounts, strict=True)
    ]


def _without_flicker(changes: list[tuple[float, str]]) -> list[tuple[float, str]]:
    kept: list[tuple[float, str]] = []
    for moment, title in changes:
        if len(kept) > 1 and title and title == kept[-2][1] and moment - kept[-1][0] <= MAX_FLICKER_S:
            kept.pop()
        else:
            kept.append((moment, title))
    return kept


def _without_lag(moments: Seconds, starts: Seconds, ends: Seconds) -> Seconds:
    """Titles tend to be late by a steady amount. It shows where music starts after a clear break, and is taken off."""
    clear = starts[1:][starts[1:] - ends[:-1] > MAX_BREAK_S]
    if not (len(clear) and len(moments)):
        return moments
    lags = moments - clear[clear.searchsorted(moments - TITLE_REACH_S).clip(max=len(clear) - 1)]
    known = np.abs(lags) <= TITLE_REACH_S
    if known.sum() < LAG_SAMPLES:
        return moments
    windows = sliding_window_view(lags[known], LAG_SAMPLES)
    nearest = windows[(moments[known].searchsorted(moments) - LAG_SAMPLES // 2).clip(0, len(windows) - 1)]
    lag = np.median(nearest, axis=1)
    steady = np.median(np.abs(nearest - lag[:, None]), axis=1) <= MAX_LAG_SPREAD_S
    return moments - np.where(steady, lag, 0.0)


def _place(moment: float, starts: Seconds, ends: Seconds) -> float:
    """Where a title takes effect: in the longest break within reach, since a short one may be a stray label."""
    first, last = int(starts.searchsorted(moment - TITLE_REACH_S)), int(ends.searchsorted(moment + TITLE_REACH_S))
    best, place = -inf, moment
    for index in range(first, last + 1):  # The break before the run of this index.
        begins, stops = ends[index - 1] if index else -inf, starts[index] if index < len(starts) else inf
        weight = min(stops - begins, MAX_BREAK_S) - max(begins - moment, moment - stops, 0) / 2
        if weight > best:
            best, place = weight, min(max(moment, begins), stops)
    return place


def _trimmed(runs: list[tuple[float, float]], talk: list[float]) -> tuple[float, float]:
    """Without the stray music at either end: what is shorter than the talk between it and the rest."""
    first, last = 0, len(runs) - 1
    while first < last and runs[first][1] - runs[first][0] < talk[first]:
        first += 1
    while first < last and runs[last][1] - runs[last][0] < talk[last - 1]:
        last -= 1
    return runs[first][0], runs[last][1]


def _on_days(start: float, end: float, days: Days) -> Iterator[tuple[float, float]]:
    midnights = period_edges(start, end, Period.DAY, days.zone)[1:-1] if end - start > LONGEST_S else []
    return (part for part in pairwise([start, *midnights, end]) if days.start_utc <= part[0] < days.end_utc)


def _seconds(timeline: Timeline, starts: Seconds, ends: Seconds, *labels: str) -> Seconds:
    """The time with these labels in each of some stretches that follow each other."""
    chosen = named(timeline.stretches, *labels) & ~timeline.stretches["gap"]
    return seconds_between(timeline.stretches, chosen, np.column_stack((starts, ends)).ravel())[::2]
