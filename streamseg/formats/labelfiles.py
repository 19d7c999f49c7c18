"""Label files: Audacity's, tables as spreadsheets save them, and our own JSONL timelines."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from streamseg.errors import InputError
from streamseg.timeline.reader import parse_records
from streamseg.timeline.records import MAX_RUN_S, SpanRecord

MAX_FILE_BYTES = 64 << 20
SLACK_S = 0.1
"""Boundaries that were dragged by hand may overlap by this much."""

_SEPARATORS = "\t;,| "
_TITLE_LINES = 30
_COLUMNS = {
    "start": ("start", "begin", "onset", "from", "in", "tmin"),
    "end": ("end", "stop", "offset", "to", "out", "tmax"),
    "duration": ("duration", "length", "dur"),
    "label": ("label", "labels", "class", "category", "annotation", "event", "name", "text", "type"),
}
_UNITS_S = {"ms": 1e-3, "msec": 1e-3, "milliseconds": 1e-3, "min": 60.0, "minutes": 60.0}
_FILLERS = {"time", "s", "sec", "secs", "seconds", "h", "hh", "m", "mm", "ss", "mmm", *_UNITS_S}
_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?([.,]?\d[\d.,' \xa0\u202f]*(?:e[-+]?\d+)?)\s*(?:s|secs?|seconds)?", re.I)
_REMARK = re.compile(r"\\|#(?![A-Z/0]+[!?]|N/A)")
"""Audacity's line for a label's frequency range, or a comment. A spreadsheet's #VALUE! is neither."""
_NO_LABEL = re.compile(r"(gap(\W.*)?)?", re.I)
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


class Label(NamedTuple):
    start: float
    end: float
    name: str
    place: str
    """The file and line, for messages."""


class _Layout(NamedTuple):
    separator: str
    title_lines: int
    start: int = 0
    end: int = 1
    label: int = 2
    end_is_duration: bool = False
    units_s: tuple[float, float] = (1.0, 1.0)


def read_labels(path: Path, names: Sequence[str]) -> list[Label]:
    """The labelled stretches in order of time, each with one of `names`. Gaps and unnamed stretches are left out."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB for a label file")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text.rstrip("\0"):
        raise InputError(f"{path}: not UTF-8 text; save it as CSV or text in UTF-8")
    lines = text.split("\n")
    found = _from_timeline(lines, path) if text.lstrip().startswith("{") else _from_table(lines, names, path)
    labels = []
    for label in found:
        if label.end < label.start:
            raise InputError(f"{label.place}: {_describe(label)} ends before it starts")
        if label.name in names or not _NO_LABEL.fullmatch(label.name):
            labels.append(label._replace(name=spell(label.name, names, label.place)))
    labels.sort()
    if not labels:
        raise InputError(f"{path}: no labelled spans")
    for one, other in pairwise(labels):
        if one.end - other.start > SLACK_S + 1e-9:
            raise InputError(f"{other.place}: {_describe(other)} overlaps {_describe(one)}")
    return labels


def spell(name: str, names: Sequence[str], place: str) -> str:
    """The one of `names` that `name` is, apart from letter case and the marks between words."""
    if name in names:
        return name
    spellings = {_plain(known): known for known in names}
    if _plain(name) in spellings:
        return spellings[_plain(name)]
    close = get_close_matches(_plain(name)[:100], spellings, 1)
    advice = f"did you mean {spellings[close[0]]!r}?" if close else f"the labels are {', '.join(names)}"
    raise InputError(f"{place}: unknown label {name[:60]!r}; {advice}")


def _describe(label: Label) -> str:
    return f"{label.name[:60]!r} from {label.start:.10g} to {label.end:.10g} s"


def _plain(name: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", name.casefold()))


def _from_timeline(lines: list[str], path: Path) -> list[Label]:
    spans = (record for record in parse_records(lines, str(path)) if isinstance(record, SpanRecord))
    return [Label(span.start, span.end, span.label, str(path)) for span in spans]


def _from_table(lines: list[str], names: Sequence[str], path: Path) -> Iterator[Label]:
    layout = _find_layout(lines, names, path)
    rows = []
    for number, line in enumerate(lines[layout.title_lines :], layout.title_lines + 1):
        cells = _cells(line, layout.separator)
        if any(cells) and not _REMARK.match(cells[0]) and not _read_header(cells, layout.separator, 0):
            cells += [""] * (max(layout.start, layout.end, layout.label) + 1 - len(cells))
            name = " ".join(cells[2:]) if layout[2:5] == (0, 1, 2) and layout.separator == " " else cells[layout.label]
            rows.append((f"{path}, line {number}", cells[layout.start], cells[layout.end], name))
    decimal_marks = {_decimal_mark(time) for row in rows for time in row[1:3]} - {""}
    for place, first, second, name in rows:
        start = _seconds(first, decimal_marks, place) * layout.units_s[0]
        end = _seconds(second, decimal_marks, place) * layout.units_s[1] + start * layout.end_is_duration
        if start == end and name:
            raise InputError(f"{place}: {name[:60]!r} marks a point; give it an end, or delete it")
        yield Label(start, end, name, place)


def _find_layout(lines: list[str], names: Sequence[str], path: Path) -> _Layout:
    """From the first line that is a header or a label. What stands above it is a title."""
    filled = (index for index, line in enumerate(lines) if line.strip(_SEPARATORS) and not _REMARK.match(line))
    for _, index in zip(range(_TITLE_LINES), filled, strict=False):
        for separator in _SEPARATORS:
            cells = _cells(lines[index], separator)
            if layout := _read_header(cells, separator, index + 1):
                return layout
            filled_at = [at for at, cell in enumerate(cells) if cell]
            times = [at for at in filled_at if _TIME.fullmatch(cells[at].lstrip("-"))]
            words = [at for at in filled_at if at not in times]
            if len(times) >= 2 and times[:2] == filled_at[:2] and len(cells) > times[1] + 1:
                if len(times) > 2 and words and times[2] < words[0]:
                    raise InputError(f"{path}, line {index + 1}: add a header that names the start, end and label")
                return _Layout(separator, index, times[0], times[1], times[1] + 1)
        *before, last = re.split("[\t;,|]", lines[index].strip(_SEPARATORS))
        if before and _plain(last) in map(_plain, names):  # No title, but a label with a slip in its times.
            raise InputError(f"{path}, line {index + 1}: expected a start, an end and a label")
    raise InputError(f"{path}: no labelled spans; each line needs a start, an end and a label")


def _read_header(cells: list[str], separator: str, title_lines: int) -> _Layout | None:
    if any(cell[:1].isdigit() for cell in cells):
        return None
    words = [_plain(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell)).split("_") for cell in cells]
    names = [[word for word in cell if word not in _FILLERS] for cell in words]
    found = {
        column: next((names.index([name]) for name in choices if [name] in names), None)
        for column, choices in _COLUMNS.items()
    }
    start, end, label = found["start"], found["duration"] if found["end"] is None else found["end"], found["label"]
    if start is None or end is None or label is None:
        return None
    start_unit, end_unit = (_UNITS_S.get(words[at][-1], 1.0) if len(words[at]) < 4 else 1.0 for at in (start, end))
    return _Layout(separator, title_lines, start, end, label, found["end"] is None, (start_unit, end_unit))


def _cells(line: str, separator: str) -> list[str]:
    line = line[: csv.field_size_limit()]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _decimal_mark(time: str) -> str:
    """The point or comma that is surely the decimal mark in `time`, if there is one."""
    marks = re.findall("[.,]", time)
    return marks[-1] if marks and marks.count(marks[-1]) == 1 and not _MAYBE_THOUSANDS.fullmatch(time) else ""


def _seconds(time: str, decimal_marks: set[str], place: str) -> float:
    """`1,234` is over a thousand only in a file whose other times have a decimal point, and likewise `1.234`."""
    if match := _TIME.fullmatch(time):
        hours, minutes, number = match.groups("0")
        mark = _decimal_mark(time) or (min(decimal_marks) if len(decimal_marks) == 1 else time[-4:-3])
        whole, _, fraction = number.partition(mark) if mark in (".", ",") else (number, "", "")
        if re.fullmatch(r"\d*(e[-+]?\d+)?|\d{1,3}(\D\d{3})+", whole.strip(), re.I):
            plain = re.sub(r"[.,'\s]", "", whole) + (f".{fraction}" if fraction else "")
            with suppress(ValueError):
                if (seconds := float(hours) * 3600 + float(minutes) * 60 + float(plain)) < MAX_RUN_S:
                    return seconds
    raise InputError(f"{place}: {time[:60]!r} is not a time; write seconds (83.5) or h:mm:ss (0:01:23.5)")
