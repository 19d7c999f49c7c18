"""One incident for each time that an alarm tripped, put together from records that may lie in many files."""

import os
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path, PurePath

from streamseg.reports.titles import title_changes
from streamseg.timeline.records import CLEARED, TRIPPED, AlarmRecord, OpenAlarmRecord, Record, StartRecord, TitleRecord

_CLEAR_WAIT = re.compile(r"back to normal for (\d{1,9}(?:\.\d+)?) s")


@dataclass(frozen=True, slots=True)
class Incident:
    """A fault, from its first moment to its last, without the waits to trip and to clear."""

    source: str
    alarm: str
    start_utc: float
    end_utc: float | None
    """None while the alarm has not cleared."""
    message: str
    title: str
    """What was on the air when it began, or nothing."""
    clips: tuple[Path, ...]
    """Those that exist."""


def find_incidents(records: Iterable[tuple[Path, Record]]) -> list[Incident]:
    """In the order of their beginnings. Each record comes with its file's folder, in any order and perhaps twice."""
    alarms: dict[tuple[str, str], list[tuple[Path, AlarmRecord]]] = defaultdict(list)
    titles: dict[str, list[TitleRecord | StartRecord]] = defaultdict(list)
    for folder, record in records:
        if isinstance(record, AlarmRecord):
            if record.state in (TRIPPED, CLEARED) or isinstance(record, OpenAlarmRecord):
                alarms[record.source, record.alarm].append((folder, record))
        elif isinstance(record, TitleRecord | StartRecord):
            titles[record.source].append(record)
    changes = {source: title_changes(titles[source]) for source in {source for source, _ in alarms}}
    incidents = [_incident(group, changes[source]) for (source, _), found in alarms.items() for group in _groups(found)]
    return sorted(incidents, key=lambda incident: (incident.start_utc, incident.source, incident.alarm))


def _groups(found: list[tuple[Path, AlarmRecord]]) -> list[list[tuple[Path, AlarmRecord]]]:
    """An alarm stays tripped until it clears, even if a daemon that was killed trips it again with a later start."""
    groups: list[list[tuple[Path, AlarmRecord]]] = []
    cleared, since_utc = True, None
    for folder, record in sorted(found, key=lambda pair: (pair[1].since_utc, pair[1].start_utc)):
        if cleared and record.since_utc != since_utc:
            groups.append([])
            cleared = False
        groups[-1].append((folder, record))
        cleared, since_utc = cleared or record.state == CLEARED, record.since_utc
    return groups


def _incident(group: list[tuple[Path, AlarmRecord]], changes: list[tuple[float, str]]) -> Incident:
    first = group[0][1]
    clear = next((record for _, record in group if record.state == CLEARED), None)
    before = bisect_right(changes, first.since_utc, key=itemgetter(0))
    named = (folder / name for folder, record in group for name in record.clips if _stays_inside(name))
    return Incident(
        first.source,
        first.alarm,
        first.since_utc,
        max(first.since_utc, _last_moment(clear)) if clear else None,
        first.cause or "" if first.state == CLEARED else first.message,
        first.title or (changes[before - 1][1] if before else ""),
        tuple(filter(os.path.isfile, dict.fromkeys(named))),
    )


def _last_moment(clear: AlarmRecord) -> float:
    """Release 0.1.0 wrote no `until_utc`, but its message gives the wait."""
    if clear.until_utc is not None:
        return clear.until_utc
    wait = _CLEAR_WAIT.match(clear.message)
    return clear.start_utc - (float(wait[1]) if wait else 0.0)


def _stays_inside(name: str) -> bool:
    return not PurePath(name).is_absolute() and ".." not in PurePath(name).parts
