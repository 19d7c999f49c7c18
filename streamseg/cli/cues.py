"""`streamseg cues`: each piece of music."""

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
from streamseg.errors import UsageError
from streamseg.timeline.labels import WITH_MUSIC

MIN_LENGTH_S = 10.0


def cues(
    timelines: TimelinesArgument,
    min_length: Annotated[float, typer.Option(metavar="SECONDS", help="Leave out shorter pieces.")] = MIN_LENGTH_S,
    timezone: ZoneOption = None,
    first: FromOption = None,
    last: ToOption = None,
    name: NameOption = None,
    layout: LayoutOption = None,
    output: OutputOption = None,
) -> None:
    """List each piece of music in timelines, with its title."""
    from streamseg.reports.cues import LONGEST_S, find_cues
    from streamseg.reports.lists import write_cues
    from streamseg.reports.stations import find_stations
    from streamseg.timeline.reader import read_timelines

    if not min_length >= 0:
        raise UsageError("--min-length must be a number of seconds, 0 or more")
    days, layout = choose_days(timezone, first, last), choose_layout(layout, output)
    files = TimelineFiles(timelines)
    window = days.start_utc - LONGEST_S, days.end_utc + LONGEST_S
    found = files.read(lambda path: [] if is_other_day(path, *window) else read_timelines(path))
    rows, observed = [], False
    for timeline, labels in find_stations(found, *window, name):
        observed |= len(timeline.stretches) > 0
        if labels & WITH_MUSIC:
            rows += find_cues(timeline, days, min_length)
        else:
            files.fail(f"{timeline.source}: its model has no class for music")
    if not (observed or files.failed):
        complain("warning: the timelines hold nothing" + (" for those days" if first or last else " yet"))
    if rows or not files.failed:
        with text_output(output, timelines) as stream:
            write_cues(rows, days.zone, layout, stream)
    files.exit()
