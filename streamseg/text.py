"""Text for people and programs. Users' text is kept from acting on a terminal or a spreadsheet."""

import json
from collections.abc import Iterable, Mapping, Sequence

_SPELLING = "\xa0\u200c\u200d\u202f\u3000"
"""Spaces and joiners that languages need, although Python calls them unprintable."""


def printable(text: str) -> str:
    """One line, with control characters and undecodable bytes written as escapes."""
    return "".join(each if each.isprintable() or each in _SPELLING else ascii(each)[1:-1] for each in text)


def spreadsheet_text(text: str) -> str:
    """Text for a CSV cell, which a spreadsheet will not run as a formula."""
    return ("'" if text.lstrip().startswith(("=", "+", "-", "@")) else "") + printable(text)


def table(rows: Iterable[Sequence[str]]) -> str:
    """The first column to the left and the others to the right, never wrapped or cut."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells)
    return "\n".join(map(str.rstrip, lines))


def clock_time(seconds: float, places: int = 0) -> str:
    """h:mm:ss, with so many decimal places."""
    minutes, rest = divmod(round(seconds * 10**places), 60 * 10**places)
    return f"{minutes // 60}:{minutes % 60:02}:{rest / 10**places:0{3 + places if places else 2}.{places}f}"


def json_line(fields: Mapping[str, object]) -> str:
    """One line of ASCII, whatever the names and titles in it hold."""
    return json.dumps(fields, allow_nan=False) + "\n"
