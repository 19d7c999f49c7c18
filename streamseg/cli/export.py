"""`streamseg export`: a stored timeline in another tool's format."""

from pathlib import Path
from typing import Annotated

import typer

from streamseg.cli.output import OutputOption, SourceOption, refuse_to_overwrite, text_output
from streamseg.errors import UsageError


def export(
    timeline: Annotated[Path, typer.Argument(metavar="TIMELINE", readable=False)],
    format_name: Annotated[
        str | None,
        typer.Option("--format", metavar="F", help="audacity, csv, ina, rttm, textgrid, vtt or jsonl."),
    ] = None,
    output: OutputOption = None,
    source: SourceOption = None,
) -> None:
    """Convert a timeline for Audacity, Praat, spreadsheets, players and scripts."""
    from streamseg.formats.exports import FORMATS, choose_format, write_records
    from streamseg.timeline.reader import read_lines, read_records

    chosen = choose_format(format_name, output)
    if format_name is None and not (output and output.suffix.lower() == FORMATS[chosen].lower()):
        raise UsageError(f"choose a --format from {', '.join(FORMATS)}")
    refuse_to_overwrite(output, [timeline])
    with text_output(output) as stream:
        if chosen == "jsonl":
            stream.writelines(read_lines(timeline, source))
        else:
            write_records(read_records(timeline, source), stream, chosen, str(timeline))
