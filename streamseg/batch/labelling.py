"""The part of `segment` in a run: each file's timeline, and how it is known again later."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict
from itertools import chain, islice
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from streamseg.api import label_blocks
from streamseg.audio.convert import convert
from streamseg.audio.file import FILE_BLOCK_S, errors_naming
from streamseg.batch.dating import Dating, Origin
from streamseg.batch.job import FileJob, Frames, cached_model
from streamseg.errors import InputError
from streamseg.formats.exports import write_records
from streamseg.formats.listing import write_listing
from streamseg.grid import DECODE_ERROR
from streamseg.model import Model
from streamseg.options import Options
from streamseg.outputs import InputState, Output, Receipt, digest, receipt_path
from streamseg.timeline.reader import salvage_records
from streamseg.timeline.records import EndRecord, Record, StartRecord, from_json, to_json
from streamseg.timeline.stretches import Gap, Span
from streamseg.timeline.writer import RunWriter

_DECIDING = ("model_hash", "size", "mtime", "options", "start_utc")
"""The fields of a `start` record that must be unchanged for its timeline to be kept."""


def label_frames(frames: Frames, options: Options[Model]) -> Iterator[Span | Gap]:
    return label_blocks(convert(frames, channel=options.channel, block_s=FILE_BLOCK_S), options)


class Labelling:
    """What all the files of one `segment` share. With no `format_name`, standard output gets a table."""

    def __init__(
        self, format_name: str | None, dating: Dating, folder: Path | None, say: Callable[[str], None]
    ) -> None:
        self.format_name, self.dating, self.say = format_name, dating, say
        self.folder = folder
        """The output folder, if there is one. Only there is finished work kept."""
        self.series: dict[str, str] = {}
        """Earlier runs' spelling of each series. New timelines take it, so that a station stays one row of a report."""


class LabelTask:
    def __init__(self, job: FileJob, output: Output | None, labelling: Labelling) -> None:
        """No `output` is standard output."""
        self.job, self._output, self._labelling = job, output, labelling

    def is_done(self) -> bool:
        output, labelling = self._output, self._labelling
        with errors_naming(self.job.path):
            self.job.path.stat()
        origin = self._origin()
        state = output.inputs[0] if output else InputState.of(self.job.path)
        self._start = replace(
            cached_model(self.job.options.model).start_record(str(self.job.path), origin.utc_s if origin else None),
            size=state.size or 0,
            mtime=state.mtime or 0.0,
            options={name: value for name, value in asdict(self.job.options).items() if name != "model"},
            series=origin.series if origin else None,
        )
        if not (output := self._output):  # `_origin` may have found another.
            return False
        output.check()
        if not (earlier := self._earlier(output)):
            return False
        start, complete = earlier
        if self._start.series and start.series and _names_alike(self._start.series, start.series):
            labelling.series.setdefault(self._start.series, start.series)
        old, new = to_json(start), to_json(self._start)
        return bool(labelling.folder) and complete and all(old.get(name) == new.get(name) for name in _DECIDING)

    def finish(self, results: Iterable[Span | Gap]) -> None:
        format_name, series = self._labelling.format_name, self._start.series
        start = replace(self._start, series=self._labelling.series.get(series, series)) if series else self._start
        damaged: list[float] = []
        records = _run_records(RunWriter(start), results, damaged)
        if self._output:
            whole = list(records)  # So that a run which is killed at work leaves no partial file.
            with self._output.text(to_json(start) | {"as": format_name}) as stream:
                write_records(whole, stream, format_name or "jsonl")
        elif format_name:
            write_records(records, sys.stdout, format_name)
        else:
            write_listing(records, sys.stdout)
        sys.stdout.flush()
        if damaged:
            self._labelling.say(
                f"{self.job.path}: warning: {sum(damaged):.2f} s of audio is damaged, and is marked as a gap"
            )

    def give_up(self) -> None:
        """A timeline stays if the input is unchanged or gone, since then it is still true."""
        earlier = self._earlier(self._output) if self._output else None
        if self._output and earlier and (earlier[0].size, earlier[0].mtime) != self._output.inputs[0][1:]:
            self._output.retire()

    def _origin(self) -> Origin | None:
        """A file that its name cannot date, as in the repeated hour of a clock change, keeps a time given earlier."""
        try:
            return self._labelling.dating(self.job.path)
        except InputError:
            for output in self._places():
                if (earlier := self._earlier(output)) and earlier[0].start_utc is not None and not earlier[0].series:
                    self._output = output
                    return Origin(earlier[0].start_utc)
            raise

    def _places(self) -> Iterator[Output]:
        """Where this file's timeline is: in the mirrored tree, or higher up if the file was labelled on its own."""
        if self._output and (folder := self._labelling.folder):
            for parent in self._output.path.relative_to(folder).parents:
                yield Output(folder / parent / self._output.path.name, [self.job.path], self._labelling.say)

    def _earlier(self, output: Output) -> tuple[StartRecord, bool] | None:
        """The `start` of what stands there, if it is from this input, and whether it is whole and in our format."""
        with suppress(OSError, ValueError, InputError):
            if output.inputs[0].size is None or not output.path.is_file():
                return None
            if self._labelling.format_name == "jsonl":
                output.check()
                lines = output.path.read_bytes().strip().splitlines()
                match list(salvage_records(lines[:1] + lines[-1:])):
                    case [StartRecord() as start, *rest]:
                        return start, any(isinstance(record, EndRecord) for record in rest)
            elif receipt := output.receipt() or self._receipt_of_first_release(output):
                record, fits = from_json(receipt.job), receipt.job.get("as") == self._labelling.format_name
                return (record, fits and output.is_unedited()) if isinstance(record, StartRecord) else None
        return None

    def _receipt_of_first_release(self, output: Output) -> Receipt | None:
        """Release 0.1.0 kept the `start` record and a digest at the top of the output folder. This converts them."""
        if not (folder := self._labelling.folder):
            return None
        lines = receipt_path(folder, output.path.relative_to(folder)).read_bytes().splitlines()
        start: dict[str, Any]
        start, seal = map(json.loads, lines)
        state = InputState(start["source"], start["size"], start["mtime"])
        if not state.became(output.inputs[0]) or seal["sha256"] != digest(output.path):
            return None
        output.keep(Receipt(output.inputs, seal["sha256"], job=start | {"as": seal["format"]}))
        return output.receipt()


def _names_alike(series: str, other: str) -> bool:
    """Whether two series differ only in the way to the logger's folder, and not in the pattern."""
    return series[series.rfind("/", 0, series.find("*")) :] == other[other.rfind("/", 0, other.find("*")) :]


def _run_records(writer: RunWriter, stretches: Iterable[Span | Gap], damaged: list[float]) -> Iterator[Record]:
    """A whole run, with the length of each damaged part put in `damaged`. A file that cannot be opened raises first."""
    stretches = iter(stretches)
    first = list(islice(stretches, 1))
    yield writer.start
    for stretch in chain(first, stretches):
        if isinstance(stretch, Gap) and stretch.reason == DECODE_ERROR:
            damaged.append(stretch.duration)
        yield from writer.write(stretch)
    yield writer.end()
