"""Text for people and programs. Users' text is kept from acting on a terminal or a spreadsheet."""

import csv
import io
import json
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import TextIO

_SPELLING = "\xa0\u200c\u200d\u202f\u3000"
"""Spaces and joiners that languages need, although Python calls them unprintable."""


def printable(text: str) -> str:
    """One line, with control characters and undecodable bytes written as escapes."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() or each in _SPELLING else ascii(each)[1:-1] for each in text)


def spreadsheet_text(text: str) -> str:
    """Text for a CSV cell, which a spreadsheet will not run as a formula."""
    return ("'" if text.lstrip().startswith(("=", "+", "-", "@")) else "") + printable(text)


def write_csv(rows: Iterable[Iterable[object]], stream: TextIO) -> None:
    """A file with more than ASCII in it opens with a byte order mark, without which Excel misreads UTF-8."""
    csv.writer(buffer := io.StringIO(), lineterminator="\n").writerows(rows)
    text = buffer.getvalue()
    stream.write(text if text.isascii() or not stream.seekable() else f"\ufeff{text}")


def table(rows: Iterable[Sequence[str]], left: Container[int] = (0,)) -> str:
    """The columns in `left` to the left and the others to the right, never wrapped or cut."""
    columns = [[printable(cell) for cell in column] for column in zip(*rows, strict=True)]
    for index, column in enumerate(columns):
        pad, width = str.ljust if index in left else str.rjust, max(map(len, column))
        column[:] = [pad(cell, width) for cell in column]
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def clock_time(seconds: float, places: int = 0) -> str:
    """h:mm:ss, with so many decimal places."""
    minutes, rest = divmod(round(seconds * 10**places), 60 * 10**places)
    return f"{minutes // 60}:{minutes % 60:02}:{rest / 10**places:0{3 + places if places else 2}.{places}f}"


def json_line(fields: Mapping[str, object]) -> str:
    """One line of ASCII, whatever the names and titles in it hold."""
    return json.dumps(fields, allow_nan=False) + "\n"
