"""Incidents and cues as a table, CSV or JSON. Times are local."""

from collections.abc import Sequence
from datetime import tzinfo
from typing import Any, TextIO

from streamseg.reports.cues import Cue
from streamseg.reports.incidents import Incident
from streamseg.reports.periods import local_time
from streamseg.text import clock_time, json_line, spreadsheet_text, table, write_csv

_INCIDENT_COLUMNS = ("source", "alarm", "start", "end", "duration_s", "message", "title", "clips")
_CUE_COLUMNS = ("source", "start", "end", "duration_s", "foreground_s", "background_s", "title")


def write_incidents(incidents: Sequence[Incident], zone: tzinfo | None, layout: str, stream: TextIO) -> None:
    rows = []
    for each in incidents:
        end, length_s = None, None
        if each.end_utc is not None:
            end, length_s = _local(each.end_utc, zone, layout), round(each.end_utc - each.start_utc, 3)
        elif layout == "table":
            end = "still open"
        times = _local(each.start_utc, zone, layout), end, length_s
        rows.append((each.source, each.alarm, *times, each.message, each.title or None, [*map(str, each.clips)]))
    _write(_INCIDENT_COLUMNS, rows, layout, stream)


def write_cues(cues: Sequence[Cue], zone: tzinfo | None, layout: str, stream: TextIO) -> None:
    rows = []
    for cue in cues:
        times = (_local(edge, zone, layout) if cue.dated else round(edge, 3) for edge in (cue.start, cue.end))
        lengths = round(cue.end - cue.start, 3), cue.foreground_s, cue.background_s
        rows.append((cue.source, *times, *lengths, cue.title or None))
    _write(_CUE_COLUMNS, rows, layout, stream)


def _local(utc_s: float, zone: tzinfo | None, layout: str) -> str:
    moment = local_time(round(utc_s, 3), zone)
    return moment.isoformat(" ", "seconds") if layout == "table" else moment.isoformat("T", "milliseconds")


def _write(columns: Sequence[str], rows: Sequence[Sequence[Any]], layout: str, stream: TextIO) -> None:
    if layout == "json":
        stream.write(json_line({"rows": [dict(zip(columns, row, strict=True)) for row in rows]}))
    elif layout == "csv":
        cells = ([each if isinstance(each, float) else spreadsheet_text(_text(each)) for each in row] for row in rows)
        write_csv([columns, *cells], stream)
    else:
        left = [index for index, column in enumerate(columns) if not column.endswith("_s")]
        header = [column.removesuffix("_s") for column in columns]
        print(table([header, *([*map(_text, row)] for row in rows)], left), file=stream)


def _text(cell: str | float | list[str] | None) -> str:
    if isinstance(cell, list):
        return "; ".join(cell)
    return clock_time(cell) if isinstance(cell, float) else cell or ""
