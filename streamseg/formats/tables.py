"""Tables as people save them: with any separator, and perhaps a title and comments above."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from streamseg.errors import InputError

T = TypeVar("T")

MAX_FILE_BYTES = 64 << 20
MAX_TITLE_LINES = 30
SEPARATORS = "\t;,| "

REMARK = re.compile(r"\s*(\\(\s|$)|#(?![A-Z/0]+[!?]|N/A))")
"""Audacity's line for a label's frequency range, or a comment. A spreadsheet's #VALUE! is neither."""


class Top(NamedTuple, Generic[T]):
    """A table's first line, and what was recognised in it."""

    line_index: int
    separator: str
    found: T


def read_lines(path: Path) -> list[str]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB for a table")
    text = path.read_text(encoding="utf-8-sig", errors="replace").rstrip("\0\x1a")
    if "\0" in text:
        raise InputError(f"{path}: not UTF-8 text; save it as CSV or text in UTF-8")
    return text.split("\n")


def find_top(lines: Sequence[str], recognise: Callable[[list[str]], T | None]) -> Top[T] | None:
    """The first line, and the first separator, whose cells `recognise` knows. What stands above it is a title."""
    filled = (index for index, line in enumerate(lines) if line.strip(SEPARATORS) and not REMARK.match(line))
    for index in islice(filled, MAX_TITLE_LINES):
        for separator in SEPARATORS:
            if (found := recognise(split_cells(lines[index], separator))) is not None:
                return Top(index, separator, found)
    return None


def split_cells(line: str, separator: str) -> list[str]:
    line = line[: csv.field_size_limit()]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def read_rows(path: Path, lines: Sequence[str], first: int, separator: str) -> Iterator[tuple[str, list[str]]]:
    """The filled rows from index `first` on, each with its file and line for messages."""
    uncommented = ("\n" if REMARK.match(line) else f"{line}\n" for line in lines[first:])
    reader = csv.reader(chain(uncommented, ["\n"]), delimiter=separator, skipinitialspace=True)
    while first + reader.line_num < len(lines):
        place = f"{path}, line {first + reader.line_num + 1}"
        try:
            cells = [cell.strip() for cell in next(reader)]
        except csv.Error:
            raise InputError(f"{place}: this row is far too long; is a quotation mark not closed?") from None
        if first + reader.line_num > len(lines):
            raise InputError(f"{place}: a quotation mark is not closed")
        if any(cells) and not REMARK.match(cells[0] + "."):
            yield place, cells
