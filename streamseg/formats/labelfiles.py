"""Label files: Audacity's, tables as spreadsheets save them, and our own JSONL timelines."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from streamseg.errors import InputError
from streamseg.formats.tables import MAX_TITLE_LINES, REMARK, SEPARATORS, find_top, read_lines, read_rows, split_cells
from streamseg.timeline.reader import parse_records
from streamseg.timeline.records import MAX_RUN_S, SpanRecord

SLACK_S = 0.1
"""Boundaries that were dragged by hand may overlap by this much."""

_COLUMNS = {
    "start": ("start", "begin", "onset", "from", "in", "tmin"),
    "end": ("end", "stop", "offset", "to", "out", "tmax"),
    "duration": ("duration", "length", "dur"),
    "label": ("label", "labels", "class", "category", "annotation", "event", "name", "text", "type"),
}
_HEADER_WORDS = {"start", "begin", "onset", "end", "stop", "offset", "duration", "length", "dur", "label"}
_UNITS_S = {"ms": 1e-3, "msec": 1e-3, "milliseconds": 1e-3, "min": 60.0, "minutes": 60.0}
_FILLERS = {"time", "s", "sec", "secs", "seconds", "h", "hh", "m", "mm", "ss", "mmm", *_UNITS_S}
_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?([.,]?\d[\d.,' \xa0\u202f]*(?:e[-+]?\d+)?)\s*(?:s|secs?|seconds)?", re.I)
_NO_LABEL = re.compile(r"(gap(\W.*)?)?", re.I)
_OWN_CLASSES = (
    "change it to one of those or delete it, or to train classes of your own, put clips in one folder for each class"
)
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


class Label(NamedTuple):
    start: float
    end: float
    name: str
    place: str
    """The file and line, for messages."""


class _Layout(NamedTuple):
    start: int = 0
    end: int = 1
    label: int = 2
    end_is_duration: bool = False
    units_s: tuple[float, float] = (1.0, 1.0)
    from_header: bool = False


def read_labels(path: Path, names: Sequence[str]) -> list[Label]:
    """The labelled stretches in order of time, each with one of `names`. Gaps and unnamed stretches are left out."""
    lines = read_lines(path)
    is_timeline = next(filter(None, map(str.strip, lines)), "").startswith("{")
    found = _from_timeline(lines, path) if is_timeline else _from_table(lines, names, path)
    labels = []
    for label in found:
        if label.end < label.start:
            raise InputError(
                f"{label.place}: {_describe(label)} ends before it starts; a column of durations needs a header"
            )
        if label.name in names or not _NO_LABEL.fullmatch(label.name):
            labels.append(label._replace(name=spell(label.name, names, label.place, _OWN_CLASSES)))
    labels.sort()
    if not labels:
        raise InputError(f"{path}: no labelled spans; add some, or remove the file")
    for one, other in pairwise(labels):
        if one.end - other.start > SLACK_S + 1e-9:
            raise InputError(f"{other.place}: {_describe(other)} overlaps {_describe(one)}; shorten one of them")
    return labels


def spell(name: str, names: Sequence[str], place: str, remedy: str = "rename it") -> str:
    """The one of `names` that `name` is, apart from letter case and the marks between words."""
    if name in names:
        return name
    spellings = {_plain(known): known for known in names}
    if _plain(name) in spellings:
        return spellings[_plain(name)]
    close = get_close_matches(_plain(name)[:100], spellings, 1)
    advice = f"did you mean {spellings[close[0]]!r}?" if close else f"the labels are {', '.join(names)}; {remedy}"
    raise InputError(f"{place}: unknown label {name[:60]!r}; {advice}")


def _describe(label: Label) -> str:
    return f"{label.name[:60]!r} from {label.start:.10g} to {label.end:.10g} s"


def _plain(name: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", name.casefold()))


def _from_timeline(lines: list[str], path: Path) -> list[Label]:
    spans = (record for record in parse_records(lines, str(path)) if isinstance(record, SpanRecord))
    return [Label(span.start, span.end, span.label, str(path)) for span in spans]


def _from_table(lines: list[str], names: Sequence[str], path: Path) -> Iterator[Label]:
    first, separator, layout = _find_layout(lines, names, path)
    rows = []
    for place, cells in read_rows(path, lines, first, separator):
        if not _read_header(cells):
            cells += [""] * (max(layout.start, layout.end, layout.label) + 1 - len(cells))
            name = " ".join(cells[2:]) if layout[:3] == (0, 1, 2) and separator == " " else cells[layout.label]
            rows.append((place, cells[layout.start], cells[layout.end], name))
    decimal_marks = {_decimal_mark(time) for row in rows for time in row[1:3]} - {""}
    for place, start_text, end_text, name in rows:
        start = _seconds(start_text, decimal_marks, place) * layout.units_s[0]
        end = _seconds(end_text, decimal_marks, place) * layout.units_s[1] + start * layout.end_is_duration
        if start == end and name:
            raise InputError(f"{place}: {name[:60]!r} marks a point; give it an end, or delete it")
        yield Label(start, end, name, place)


def _find_layout(lines: list[str], names: Sequence[str], path: Path) -> tuple[int, str, _Layout]:
    """The index of the table's first line, its separator, and its columns."""
    top = find_top(lines, lambda cells: _read_header(cells) or _read_first_row(cells))
    if top and top.found.from_header:
        return top
    for index, line in enumerate(lines[: top.line_index if top else MAX_TITLE_LINES]):
        place, text = f"{path}, line {index + 1}", line.strip().lstrip("#").strip()
        splits = {separator: split_cells(text, separator) for separator in SEPARATORS}
        if top and (commented_header := next(filter(None, map(_read_header, splits.values())), None)):
            return top.line_index, top.separator, commented_header
        if any(len(cells) > 1 and 2 * sum(map(_names_a_column, cells)) > len(cells) for cells in splits.values()):
            raise _unknown_header(place, text)
        if not REMARK.match(line):
            *before, last = re.split("[\t;,|]", line.strip(SEPARATORS))
            if before and _plain(last) in map(_plain, names):  # No title, but a label with a slip in its times.
                raise InputError(f"{place}: expected a start, an end and a label")
            if top and top.separator != " " and all([*splits[top.separator], "", "", ""][at] for at in top.found[:3]):
                raise _unknown_header(place, text)
    if not top:
        raise InputError(f"{path}: no labelled spans; each line needs a start, an end and a label")
    cells = split_cells(lines[top.line_index], top.separator)
    if _TIME.fullmatch(cells[top.found.label]) and not all(map(_TIME.fullmatch, filter(None, cells))):
        raise InputError(f"{path}, line {top.line_index + 1}: add a header that names the start, end and label")
    return top


def _unknown_header(place: str, text: str) -> InputError:
    """Its columns might hold anything, such as a duration in place of the end, or samples in place of seconds."""
    return InputError(
        f"{place}: the header {text[:60]!r} is not understood; name the columns start, end (or duration) and label, "
        "with times in seconds, or delete this line if it is a title"
    )


def _read_first_row(cells: list[str]) -> _Layout | None:
    """Without a header, the first two filled cells are times, and the label follows."""
    filled = [at for at, cell in enumerate(cells) if cell][:2]
    if len(filled) == 2 and all(_TIME.fullmatch(cells[at].lstrip("-")) for at in filled) and cells[filled[1] + 1 :]:
        return _Layout(filled[0], filled[1], filled[1] + 1)
    return None


def _words(cell: str) -> list[str]:
    return _plain(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell)).split("_")


def _names_a_column(cell: str) -> bool:
    return " " not in cell and any(word in _HEADER_WORDS for word in _words(cell))


def _read_header(cells: list[str]) -> _Layout | None:
    if any(cell[:1].isdigit() for cell in cells):
        return None
    words = [_words(cell) for cell in cells]
    names = [[word for word in cell if word not in _FILLERS] for cell in words]
    found = {
        column: next((names.index([name]) for name in choices if [name] in names), None)
        for column, choices in _COLUMNS.items()
    }
    start, end, label = found["start"], found["duration"] if found["end"] is None else found["end"], found["label"]
    if label is None:  # Such as `event_label`, or the only other column.
        others = [at for at, cell in enumerate(cells) if cell and at not in found.values()]
        likely = [at for at in others if {"label", "class"} & set(names[at])] or others
        label = likely[0] if len(likely) == 1 else None
    if start is None or end is None or label is None:
        return None
    start_unit, end_unit = (_UNITS_S.get(words[at][-1], 1.0) if len(words[at]) < 4 else 1.0 for at in (start, end))
    return _Layout(start, end, label, found["end"] is None, (start_unit, end_unit), from_header=True)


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
