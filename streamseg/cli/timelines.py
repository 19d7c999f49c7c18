"""What the commands that read many timelines share: their options, the reading, and the choice of a layout."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import date, datetime, timedelta
from enum import StrEnum
from math import inf
from pathlib import Path
from typing import Annotated, NoReturn, TypeVar

import typer

from streamseg.cli.options import complain
from streamseg.errors import InputError, UsageError
from streamseg.reports.periods import Days, midnight
from streamseg.timeline.utc import DAY_S, find_zone, parse_utc

_Found = TypeVar("_Found")
_TEXT_SUFFIXES = ("", ".txt", ".text", ".log", ".out", ".md")


class Layout(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


TimelinesArgument = Annotated[
    list[Path], typer.Argument(metavar="TIMELINE...", readable=False, help="Files or folders.")
]
ZoneOption = Annotated[
    str | None,
    typer.Option("--timezone", metavar="ZONE", help="Such as Europe/Paris or UTC.  [default: this machine's]"),
]
FromOption = Annotated[
    datetime | None, typer.Option("--from", formats=["%Y-%m-%d"], metavar="DATE", help="The first day: 2026-03-01.")
]
ToOption = Annotated[
    datetime | None, typer.Option("--to", formats=["%Y-%m-%d"], metavar="DATE", help="The last day, included.")
]
NameOption = Annotated[str | None, typer.Option(help="Take all dated timelines as one source with this name.")]
LayoutOption = Annotated[
    Layout | None, typer.Option("--format", case_sensitive=False, help="[default: by -o, or table]")
]


class TimelineFiles:
    """The timelines that a command was given. One that cannot be read is named, and the others are still used."""

    def __init__(self, given: list[Path]) -> None:
        from streamseg.audio.find import find_inputs

        self.failed = False
        self.inputs = find_inputs(given, self.fail, suffixes={".jsonl"}, kind="timelines")
        self.paths = [entry.path for entry in self.inputs]

    def read(self, reader: Callable[[Path], Iterable[_Found]]) -> Iterator[_Found]:
        """What `reader` finds in each file. A file gives all of that or nothing."""
        for path in self.paths:
            with self.failing_alone(path):
                yield from list(reader(path))

    @contextmanager
    def failing_alone(self, path: Path) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.fail(error)
        except OSError as error:
            self.fail(f"{error.filename or path}: {error.strerror}")

    def fail(self, error: object) -> None:
        self.failed = True
        complain(error)

    def exit(self) -> NoReturn:
        raise typer.Exit(int(self.failed))


def choose_days(timezone: str | None, first: datetime | None, last: datetime | None) -> Days:
    zone = None if timezone is None else find_zone(timezone)
    if any(day and not 1800 <= day.year <= 9000 for day in (first, last)) or (first and last and first > last):
        raise UsageError("--from and --to must be days of broadcasting, in that order")
    return Days(
        zone, midnight(first, zone) if first else -inf, midnight(last + timedelta(days=1), zone) if last else inf
    )


def choose_layout(layout: Layout | None, output: Path | None) -> Layout:
    from streamseg.formats.exports import refuse_other_kinds

    refuse_other_kinds(output)
    suffix = output.suffix.lower() if output else ""
    if layout or suffix in _TEXT_SUFFIXES or not suffix[1:].isalpha():
        return layout or Layout.TABLE
    try:
        return Layout(suffix[1:])
    except ValueError:
        raise UsageError(f"-o {output}: end the name in .csv (for spreadsheets), .json or .txt") from None


def is_other_day(path: Path, start_utc: float, end_utc: float) -> bool:
    """The daemon's `<source>/<date>.jsonl` holds that UTC day alone, so years of them need not be read for a month."""
    from streamseg.timeline.reader import read_records

    with suppress(ValueError):
        if not start_utc - DAY_S < parse_utc(date.fromisoformat(path.stem).isoformat()) < end_utc:
            return next((record.source for record in read_records(path)), None) == path.resolve().parent.name
    return False
