"""Timelines in the formats of other tools. Neighbouring stretches with one label are joined, except in JSONL."""

import html
import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path, PurePath
from typing import NamedTuple, TextIO

from streamseg.errors import UsageError
from streamseg.text import clock_time, printable, spreadsheet_text, write_csv
from streamseg.timeline.labels import SILENCE, SPEECH, WITH_SPEECH
from streamseg.timeline.records import Record, to_line
from streamseg.timeline.table import Timeline, only_timeline, to_timelines
from streamseg.timeline.utc import format_utc

FORMATS = {
    "jsonl": ".jsonl",
    "audacity": ".txt",
    "csv": ".csv",
    "ina": ".csv",
    "rttm": ".rttm",
    "textgrid": ".TextGrid",
    "vtt": ".vtt",
}
"""Each format's file suffix."""
_OTHER_KINDS = re.compile(
    r"\.(xls[xmb]?|od[st]|numbers|docx?|rtf|pdf|html?|xml|srt|png|jpe?g|svg|zip|gz|parquet|sqlite|model)", re.IGNORECASE
)
_INA_LABELS = dict.fromkeys(WITH_SPEECH, SPEECH) | {SILENCE: "noEnergy"}


def choose_format(name: str | None, path: Path | None) -> str:
    """The format that was named, or else the one that the path's suffix stands for, or else JSONL."""
    refuse_other_kinds(path)
    if name is None:
        suffix = path.suffix.lower() if path else ""
        return next((name for name, known in FORMATS.items() if known.lower() == suffix), "jsonl")
    if name.lower() not in FORMATS:
        raise UsageError(f"unknown format {name!r}; choose from {', '.join(FORMATS)}")
    return name.lower()


def refuse_other_kinds(path: Path | None) -> None:
    """Text under such a name would not open in the program that the name belongs to."""
    if path and _OTHER_KINDS.fullmatch(path.suffix):
        raise UsageError(f"-o {path}: streamseg does not write {path.suffix} files; spreadsheets open a .csv")


def write_records(records: Iterable[Record], stream: TextIO, format_name: str, name: str = "the timeline") -> None:
    """Write JSONL as the records come, and any other format once they have ended. Errors begin with `name`."""
    if format_name == "jsonl":
        stream.writelines(map(to_line, records))
    else:
        write_timelines(to_timelines(records), stream, format_name, name)


def write_timelines(timelines: list[Timeline], stream: TextIO, format_name: str, name: str) -> None:
    """In any format but JSONL."""
    timelines = [timeline.from_zero() for timeline in timelines]
    if format_name == "csv":
        write_csv(_csv(timelines), stream)
    elif format_name == "rttm":
        stream.writelines(_rttm(timelines))
    else:
        stream.writelines(_SINGLE_SOURCE[format_name](only_timeline(timelines, name)))


class _Row(NamedTuple):
    """A row of a timeline's table, whose `run_start` and `run_end` are the times that exports give."""

    start_utc: float
    end_utc: float
    start: float
    end: float
    gap: bool
    name: str
    confidence: float
    level_dbfs: float


def _rows(timeline: Timeline, renamed: dict[str, str] | None = None) -> Iterator[_Row]:
    if renamed:
        timeline = replace(timeline, stretches=timeline.stretches.copy())
        timeline.stretches["name"] = [renamed.get(name, name) for name in timeline.stretches["name"]]
    return map(_Row._make, timeline.joined(by_audio=True).stretches.tolist())


def _spans(timeline: Timeline, renamed: dict[str, str] | None = None) -> Iterator[_Row]:
    return (row for row in _rows(timeline, renamed) if not row.gap)


def _audacity(timeline: Timeline) -> Iterator[str]:
    for span in _spans(timeline):
        yield f"{span.start:.6f}\t{span.end:.6f}\t{printable(span.name)}\n"


def _ina(timeline: Timeline) -> Iterator[str]:
    yield "labels\tstart\tstop\n"
    for span in _spans(timeline, _INA_LABELS):
        label = spreadsheet_text(span.name).replace('"', "'")
        yield f"{label}\t{_decimal(span.start)}\t{_decimal(span.end)}\n"


def _csv(timelines: list[Timeline]) -> Iterator[Iterable[str]]:
    yield "start", "end", "label", "confidence", "level_dbfs", "gap_reason", "source", "start_utc", "end_utc"
    for timeline in timelines:
        source = spreadsheet_text(timeline.source)
        for row in _rows(timeline):
            name = spreadsheet_text(row.name)
            what = (
                ("", "", "", name) if row.gap else (name, _decimal(row.confidence, 3), _decimal(row.level_dbfs, 1), "")
            )
            stamps = (format_utc(row.start_utc), format_utc(row.end_utc)) if timeline.dated else ("", "")
            yield _decimal(row.start), _decimal(row.end), *what, source, *stamps


def _rttm(timelines: list[Timeline]) -> Iterator[str]:
    """Scoring tools know a recording by its name without folder and suffix, which serves unless two share it."""
    names = [re.sub(r"\.[A-Za-z]\w{1,3}$", "", PurePath(timeline.source).name) for timeline in timelines]
    if len(set(names)) < len(names):
        names = [timeline.source for timeline in timelines]
    for name, timeline in zip(names, timelines, strict=True):
        for span in _spans(timeline):
            start, end = round(span.start, 3), round(span.end, 3)
            label, confidence = _word(span.name), _decimal(span.confidence, 3) or "<NA>"
            if end > start:
                yield f"SPEAKER {_word(name)} 1 {start:.3f} {end - start:.3f} <NA> <NA> {label} {confidence} <NA>\n"


def _textgrid(timeline: Timeline) -> Iterator[str]:
    """Praat's long text format. Its intervals must tile the tier, so missing time is an interval without text."""
    intervals, duration = [], 0.0
    for row in _rows(timeline):
        if row.start > duration:
            intervals.append((duration, row.start, ""))
        intervals.append((row.start, row.end, "" if row.gap else printable(row.name).replace('"', '""')))
        duration = row.end
    yield f'File type = "ooTextFile"\nObject class = "TextGrid"\n\nxmin = 0\nxmax = {_decimal(duration)}\n'
    yield "tiers? <exists>\nsize = 1\nitem []:\n    item [1]:\n"
    yield '        class = "IntervalTier"\n        name = "streamseg"\n'
    yield f"        xmin = 0\n        xmax = {_decimal(duration)}\n        intervals: size = {len(intervals)}\n"
    for number, (start, end, text) in enumerate(intervals, 1):
        yield f"        intervals [{number}]:\n"
        yield f'            xmin = {_decimal(start)}\n            xmax = {_decimal(end)}\n            text = "{text}"\n'


def _vtt(timeline: Timeline) -> Iterable[str]:
    cues = ((_cue_time(span.start), _cue_time(span.end), printable(span.name)) for span in _spans(timeline))
    texts = (f"\n{start} --> {end}\n{html.escape(label, quote=False)}\n" for start, end, label in cues if start != end)
    return chain(["WEBVTT\n"], texts)


def _cue_time(time_s: float) -> str:
    return clock_time(time_s, 3).zfill(len("00:00:00.000"))


def _decimal(number: float, places: int = 7) -> str:
    """Never with an exponent. Seven places hold any sample's time exactly."""
    return re.sub(r"(?<=\d)0+$", "", f"{number:.{places}f}") if math.isfinite(number) else ""


def _word(text: str) -> str:
    return printable("_".join(text.split())) or "<NA>"


_SINGLE_SOURCE: dict[str, Callable[[Timeline], Iterable[str]]] = {
    "audacity": _audacity,
    "ina": _ina,
    "textgrid": _textgrid,
    "vtt": _vtt,
}
