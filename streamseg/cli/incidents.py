"""`streamseg incidents`: each time that an alarm tripped."""

from math import inf
from pathlib import Path

from streamseg.cli.output import OutputOption, text_output
from streamseg.cli.timelines import (
    FromOption,
    LayoutOption,
    TimelineFiles,
    TimelinesArgument,
    ToOption,
    ZoneOption,
    choose_days,
    choose_layout,
    is_other_day,
)
from streamseg.timeline.utc import DAY_S

_OF_NO_USE = tuple(f'{{"type": "{kind}"' for kind in ("span", "change", "gap"))


def incidents(
    timelines: TimelinesArgument,
    timezone: ZoneOption = None,
    first: FromOption = None,
    last: ToOption = None,
    layout: LayoutOption = None,
    output: OutputOption = None,
) -> None:
    """List the faults that raised an alarm, with their titles and clips."""
    from streamseg.reports.incidents import find_incidents
    from streamseg.reports.lists import write_incidents
    from streamseg.timeline.reader import read_records
    from streamseg.timeline.records import Record

    days, layout = choose_days(timezone, first, last), choose_layout(layout, output)
    files = TimelineFiles(timelines)

    def read(path: Path) -> list[tuple[Path, Record]]:
        # A fault on the wanted days may have tripped or cleared on any other, and its title come the day before.
        if is_other_day(path, days.start_utc - DAY_S, days.end_utc) and b'alarm"' not in path.read_bytes():
            return []
        folder = path.parent
        return [(folder, record) for record in read_records(path, skip=_OF_NO_USE)]

    found = find_incidents(files.read(read))
    rows = [each for each in found if each.start_utc < days.end_utc and (each.end_utc or inf) > days.start_utc]
    if rows or not files.failed:
        with text_output(output, timelines) as stream:
            write_incidents(rows, days.zone, layout, stream)
    files.exit()
