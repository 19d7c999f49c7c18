"""Keeps users' text from acting on a terminal or a spreadsheet."""

from collections.abc import Iterable, Sequence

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
