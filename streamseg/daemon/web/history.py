"""The API's answers about the past (docs/wall.md). They are worked out in a `ReaderPool`."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import quote, urlencode

import numpy as np

from streamseg.daemon.status import SourceStatus
from streamseg.daemon.web.daily_files import read_incidents, read_stretches
from streamseg.timeline.labels import SILENCE
from streamseg.timeline.table import Stretches, Timeline, named, to_stretches
from streamseg.timeline.utc import format_utc

MAX_INCIDENTS = 1000
MAX_POINTED = 4
"""How many alarms, and how many spans and gaps, the answer about one moment names."""
FIRST_MARGIN_S = 120.0
_Json = dict[str, Any]


def timelines(sources: Sequence[SourceStatus], start_utc: float, end_utc: float, bins: int) -> _Json:
    return {"timelines": [timeline(source, start_utc, end_utc, bins) for source in sources]}


def timeline(source: SourceStatus, start_utc: float, end_utc: float, bins: int) -> _Json:
    """A window at the detail that a screen can show. Times in the lists are seconds from `start_utc`."""
    try:
        stored = read_stretches(source.folder, start_utc, end_utc)
        alarms = read_incidents(source.folder, start_utc, end_utc)
    except OSError as error:
        return {"error": _cause(source, error)}
    names = stored.stretches["name"]
    coarse = bool((names[1:] != names[:-1]).sum() >= bins) or len(stored.joined().stretches) > bins
    stored = (_sliced(stored, start_utc, end_utc, bins) if coarse else stored).joined()

    def within(start: float, end: float) -> _Json:
        return {"start": round(max(start, start_utc) - start_utc, 3), "end": round(min(end, end_utc) - start_utc, 3)}

    return {
        "source": source.name,
        "start_utc": format_utc(start_utc),
        "end_utc": format_utc(end_utc),
        "coarse": coarse,
        "pieces": [within(start, end) | what for start, end, what in _described(stored.stretches)],
        "alarms": [within(each.start_utc, each.end_utc) | {"alarm": each.alarm} for each in alarms if each.end_utc],
    }


def moment(source: SourceStatus, start_utc: float, end_utc: float) -> _Json:
    """What somebody who points at this short window means, each from its true beginning to its true end."""
    unstored = source.unstored(time.time())
    open_rows = [to_stretches(*zip(*unstored, strict=True))] if unstored else []
    first_utc, last_utc = start_utc - FIRST_MARGIN_S, end_utc + FIRST_MARGIN_S
    try:
        alarms = read_incidents(source.folder, start_utc, end_utc)
        while True:
            rows = _pointed(read_stretches(source.folder, first_utc, last_utc, open_rows).joined(), start_utc, end_utc)
            if (rows["start"] <= first_utc).any():
                first_utc -= 4 * (start_utc - first_utc)
            elif (rows["end"] >= last_utc).any():
                last_utc += 4 * (last_utc - end_utc)
            else:
                break
    except OSError as error:
        return {"error": _cause(source, error)}
    open_until_utc = unstored[-1].end_utc if unstored else None
    return {
        "alarms": [{"alarm": each.alarm} | _times(each.start_utc, each.end_utc) for each in alarms[:MAX_POINTED]],
        "pieces": [
            what | _times(start, end) | ({"end_utc": None} if end == open_until_utc else {})
            for start, end, what in _described(rows[:MAX_POINTED])
        ],
        "more": len(alarms[MAX_POINTED:]) + len(rows[MAX_POINTED:]),
    }


def incidents(sources: Sequence[SourceStatus], start_utc: float, end_utc: float) -> _Json:
    """The newest first."""
    found, unread = [], []
    for source in sources:
        try:
            found += [
                (source.name, each) for each in read_incidents(source.folder, start_utc, end_utc, with_texts=True)
            ]
        except OSError as error:
            unread.append(_cause(source, error))
    found.sort(key=lambda pair: -pair[1].start_utc)
    rows = [
        {"source": name, "alarm": each.alarm, **_times(each.start_utc, each.end_utc)}
        | {"message": each.message, "title": each.title, "clips": [_clip(name, path.name) for path in each.clips]}
        for name, each in found[:MAX_INCIDENTS]
    ]
    return {"rows": rows, "more": len(found) - len(rows), "problems": unread}


def _sliced(stored: Timeline, start_utc: float, end_utc: float, bins: int) -> Timeline:
    """Each slice with its main label. Any gap wins its slice, so that no outage is hidden."""
    width_s = (end_utc - start_utc) / bins
    # Slices lie on a fixed grid, so that the picture does not shimmer as the window moves.
    edges = (start_utc // width_s + np.arange(bins + 2)) * width_s
    edges = edges.clip(max(start_utc, stored.stretches["start"][0]), min(end_utc, stored.stretches["end"][-1]))
    gaps, names = np.zeros(bins + 1, bool), np.full(bins + 1, "", object)
    for gap in (False, True):
        if seconds := stored.seconds(edges, gaps=gap):
            table = np.stack(list(seconds.values()))
            won = table.max(axis=0) > 1e-4
            gaps[won], names[won] = gap, np.array(list(seconds), object)[table.argmax(axis=0)[won]]
    return replace(stored, stretches=to_stretches(edges[:-1], edges[1:], gaps, names)[names != ""])


def _pointed(stored: Timeline, start_utc: float, end_utc: float) -> Stretches:
    """The window's gaps and silences, which people look for however short they are, and what fills most of it."""
    shared_s = np.minimum(stored.stretches["end"], end_utc) - np.maximum(stored.stretches["start"], start_utc)
    rows = stored.stretches[np.argsort(-shared_s, kind="stable")[: (shared_s > 0).sum()]]
    silent = named(rows, SILENCE) & ~rows["gap"]
    plain = ~(silent | rows["gap"])
    return np.concatenate((rows[rows["gap"]], rows[silent], rows[:1][plain[:1]]))


def _described(rows: Stretches) -> list[tuple[float, float, _Json]]:
    columns = rows[["start", "end", "gap", "name"]].tolist()
    return [(start, end, {"reason" if gap else "label": name}) for start, end, gap, name in columns]


def _times(start_utc: float, end_utc: float | None) -> _Json:
    return {
        "start_utc": format_utc(start_utc),
        "end_utc": end_utc and format_utc(end_utc),
        "duration_s": round((end_utc or time.time()) - start_utc, 3),
    }


def _clip(source: str, name: str) -> _Json:
    edge = "end" if name.endswith("-end.mp3") else "start"
    return {"edge": edge, "url": f"api/clips/{quote(name)}?{urlencode({'source': source})}"}


def _cause(source: SourceStatus, error: OSError) -> str:
    return f"the timelines of {source.name} cannot be read: {error.strerror}"
