"""Reads stored timelines, of this release and of every earlier one.

Unknown types and fields pass through unread. A line that was cut short is skipped if it ends the file or its run;
any other damage is an error that names the line.
"""

import json
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from streamseg.errors import InputError
from streamseg.timeline.records import FORMAT, Record
from streamseg.timeline.table import Timeline, to_timelines

MAX_LINE_CHARACTERS = 1 << 20
MAX_RUN_S = 1e10
_NUMBER = (float, int)
_decode = json.JSONDecoder().raw_decode


def read_timelines(path: Path) -> list[Timeline]:
    """The spans and gaps of each source in a file."""
    # Half of a live file's lines are `change` records. They add nothing to its spans, so they are not even parsed.
    lines = ("" if line.startswith('{"type": "change"') else line for line in _lines(path))
    return to_timelines(parse_records(lines, str(path)), str(path))


def read_records(path: Path, source: str | None = None) -> Iterator[Record]:
    """All the records of a file, or those of one source, which must be in it."""
    records = parse_records(_lines(path), str(path))
    if source is not None:
        records = (record for record in records if record.get("source") == source)
        if not (first := next(records, None)):
            raise InputError(f"{path} holds no source named {source!r}")
        yield first
    yield from records


def parse_records(lines: Iterable[str], name: str) -> Iterator[Record]:
    """Yield each record. Spans and gaps are sure to have their `source`, `start`, `end` and `label` or `reason`."""
    torn: InputError | None = None
    for number, line in enumerate(lines, 1):
        if not (text := line.strip("\0\ufeff \t\r\n")):  # A power cut can leave zeros at the end of a file.
            continue
        try:
            record, length = _decode(text)
            kind = record["type"]
        except (ValueError, RecursionError, TypeError, KeyError) as error:
            damage = torn or InputError(f"{name}, line {number}: not a record of a JSONL timeline")
            if torn or not isinstance(error, ValueError) or text[0] != "{":
                raise damage from None
            torn = damage
            continue
        if torn and kind != "start":
            raise torn
        torn = None
        if fault := "text follows the record" if length < len(text) else _fault(kind, record):
            raise InputError(f"{name}, line {number}: {fault}")
        yield record


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        yield from iter(partial(file.readline, MAX_LINE_CHARACTERS), "")


def _fault(kind: object, record: Record) -> str | None:
    if kind == "span" or kind == "gap":
        start, end = record.get("start"), record.get("end")
        if not (isinstance(start, _NUMBER) and isinstance(end, _NUMBER) and 0 <= start <= end < MAX_RUN_S):
            return f"a {kind} needs a start and a later end in seconds, not {start!r} and {end!r}"
        key = "label" if kind == "span" else "reason"
        if not (isinstance(record.get("source"), str) and isinstance(name := record.get(key), str) and name):
            return f"a {kind} needs a {key} and a source"
    elif kind == "start":
        if not isinstance(version := record.get("format", FORMAT), _NUMBER):
            return f"the format must be a number, not {version!r}"
        if version > FORMAT:
            return f"this timeline has format {version}, and this release reads up to {FORMAT}; upgrade streamseg"
    elif (meant := str(kind).strip(" .").lower()) in ("span", "gap"):
        return f"write the type {kind!r} as {meant!r}"
    return None
