"""`streamseg export`: stored timelines in another tool's format."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, TextIO

import typer

from streamseg.cli.output import SourceOption, text_output
from streamseg.cli.timelines import TimelineFiles, TimelinesArgument
from streamseg.errors import InputError, UsageError


def export(
    timelines: TimelinesArgument,
    format_name: Annotated[
        str | None,
        typer.Option("--format", metavar="F", help="audacity, csv, ina, rttm, textgrid, vtt or jsonl."),
    ] = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="PATH", help="One file for all, or a folder for one each.")
    ] = None,
    source: SourceOption = None,
) -> None:
    """Convert timelines for Audacity, Praat, spreadsheets, players and scripts."""
    from streamseg.batch.plan import output_names
    from streamseg.formats.exports import FORMATS, choose_format

    target = None if output in (None, "-") else Path(str(output))
    several = len(timelines) > 1 or os.path.isdir(timelines[0])  # noqa: PTH112
    to_folder = target is not None and (
        target.is_dir()
        or str(output).endswith(os.sep)
        or (several and not (target.exists() or target.suffix[1:].isalpha()))
    )
    chosen = choose_format(format_name, None if to_folder else target)
    if format_name is None and (to_folder or not target or target.suffix.lower() != FORMATS[chosen].lower()):
        raise UsageError(f"choose a --format from {', '.join(FORMATS)}")
    files = TimelineFiles(timelines)
    if target and to_folder:
        places = dict(
            zip(files.paths, (target / name for name in output_names(files.inputs, FORMATS[chosen])), strict=True)
        )
        for path in _holding(files, source):
            with files.failing_alone(path), text_output(places[path], [path]) as stream:
                _write([path], source, chosen, stream)
    elif wanted := _holding(files, source, check=several):
        with text_output(target, timelines) as stream:
            _write(wanted, source, chosen, stream)
    files.exit()


def _holding(files: TimelineFiles, source: str | None, *, check: bool = False) -> list[Path]:
    """The files that hold this source, or any. With `check`, damaged ones are found and left out first."""
    from streamseg.timeline.reader import read_records

    if not check and (source is None or len(files.paths) == 1):
        return files.paths
    found = list(files.read(lambda path: {path for record in read_records(path) if source in (None, record.source)}))
    if source is not None and not (found or files.failed):
        raise InputError(f"the timelines hold no source named {source!r}")
    return found


def _write(paths: Sequence[Path], source: str | None, format_name: str, stream: TextIO) -> None:
    from streamseg.formats.exports import write_records
    from streamseg.timeline.reader import read_lines, read_records

    if format_name == "jsonl":
        stream.writelines(line for path in paths for line in read_lines(path, source))
    else:
        records = (record for path in paths for record in read_records(path, source))
        write_records(records, stream, format_name, str(paths[0]) if len(paths) == 1 else "the input")
