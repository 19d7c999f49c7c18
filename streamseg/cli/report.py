"""`streamseg report`: airtime for each label."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta
from enum import StrEnum
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamseg.cli.options import complain
from streamseg.cli.output import OutputOption, refuse_to_overwrite, text_output
from streamseg.errors import InputError, UsageError
from streamseg.reports.periods import Period, midnight

if TYPE_CHECKING:
    from streamseg.reports.totals import Scope
    from streamseg.timeline.table import Timeline


class Layout(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def report(
    timelines: Annotated[list[Path], typer.Argument(metavar="TIMELINE...", readable=False, help="Files or folders.")],
    by: Annotated[Period, typer.Option(case_sensitive=False, help="The length of a row.")] = Period.DAY,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="Such as Europe/Paris or UTC.  [default: this machine's]")
    ] = None,
    first: Annotated[
        datetime | None, typer.Option("--from", formats=["%Y-%m-%d"], metavar="DATE", help="The first day: 2026-03-01.")
    ] = None,
    last: Annotated[
        datetime | None, typer.Option("--to", formats=["%Y-%m-%d"], metavar="DATE", help="The last day, included.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="Total all dated timelines as one source with this name.")] = None,
    layout: Annotated[
        Layout | None, typer.Option("--format", case_sensitive=False, help="[default: by -o, or table]")
    ] = None,
    output: OutputOption = None,
) -> None:
    """Total the music, speech and missing time in timelines, by hour, day or month."""
    from streamseg.audio.find import find_inputs
    from streamseg.reports.tables import write_csv, write_json, write_table
    from streamseg.reports.totals import Scope, find_totals
    from streamseg.timeline.utc import find_zone

    zone = None if timezone is None else find_zone(timezone)
    if any(day and not 1800 <= day.year <= 9000 for day in (first, last)) or (first and last and first > last):
        raise UsageError("--from and --to must be days of broadcasting, in that order")
    start_utc = midnight(first, zone) if first else -inf
    scope = Scope(by, zone, start_utc, midnight(last + timedelta(days=1), zone) if last else inf, name)
    failures: list[object] = []

    def fail(error: object) -> None:
        failures.append(error)
        complain(error)

    paths = [entry.path for entry in find_inputs(timelines, fail, suffixes={".jsonl"}, kind="timelines")]
    refuse_to_overwrite(output, paths)
    if sources := list(find_totals(_read(paths, scope, fail), scope, complain)):
        writers = {"table": write_table, "csv": write_csv, "json": write_json}
        with text_output(output) as stream:
            writers.get(layout or (output.suffix[1:].lower() if output else ""), write_table)(sources, scope, stream)
    elif not failures:
        fail("the timelines hold nothing" + (" for those days" if first or last else " yet"))
    raise typer.Exit(1 if failures else 0)


def _read(paths: list[Path], scope: "Scope", fail: Callable[[object], None]) -> Iterator["Timeline"]:
    from streamseg.timeline.reader import read_timelines

    for path in paths:
        try:
            yield from [] if _is_another_day(path, scope) else read_timelines(path)
        except InputError as error:
            fail(error)
        except OSError as error:
            fail(f"{path}: {error.strerror}")


def _is_another_day(path: Path, scope: "Scope") -> bool:
    """The daemon's `<source>/<date>.jsonl` holds that UTC day alone, so years of them need not be read for a month."""
    from streamseg.timeline.reader import read_records
    from streamseg.timeline.utc import DAY_S, parse_utc

    with suppress(ValueError):
        day_utc = parse_utc(date.fromisoformat(path.stem).isoformat())
        if not scope.start_utc - DAY_S < day_utc < scope.end_utc:
            return next((record.source for record in read_records(path)), None) == path.resolve().parent.name
    return False
