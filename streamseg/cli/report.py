"""`streamseg report`: airtime for each label."""

from typing import Annotated

import typer

from streamseg.cli.options import complain
from streamseg.cli.output import OutputOption, text_output
from streamseg.cli.timelines import (
    FromOption,
    LayoutOption,
    NameOption,
    TimelineFiles,
    TimelinesArgument,
    ToOption,
    ZoneOption,
    choose_days,
    choose_layout,
    is_other_day,
)
from streamseg.reports.periods import Period


def report(
    timelines: TimelinesArgument,
    by: Annotated[Period, typer.Option(case_sensitive=False, help="The length of a row.")] = Period.DAY,
    hours: Annotated[str | None, typer.Option(metavar="FROM-TO", help="Count only these hours: 06:00-19:00.")] = None,
    weekdays: Annotated[
        str | None, typer.Option("--days", metavar="DAYS", help="Count only these days: mon-fri.")
    ] = None,
    timezone: ZoneOption = None,
    first: FromOption = None,
    last: ToOption = None,
    name: NameOption = None,
    layout: LayoutOption = None,
    output: OutputOption = None,
) -> None:
    """Total the music, speech and missing time in timelines."""
    from streamseg.reports.schedule import Schedule
    from streamseg.reports.stations import find_stations
    from streamseg.reports.tables import write_totals
    from streamseg.reports.totals import find_totals
    from streamseg.timeline.reader import read_timelines

    schedule = None if hours is None and weekdays is None else Schedule.parse(hours, weekdays)
    days, layout = choose_days(timezone, first, last), choose_layout(layout, output)
    files = TimelineFiles(timelines)
    window = days.start_utc, days.end_utc
    found = files.read(lambda path: [] if is_other_day(path, *window) else read_timelines(path))
    if sources := list(find_totals(find_stations(found, *window, name), days, by, schedule, complain)):
        with text_output(output, timelines) as stream:
            write_totals(sources, by, days.zone, layout, stream)
    elif not files.failed:
        files.fail("the timelines hold nothing" + (" for those days" if first or last or schedule else " yet"))
    files.exit()
