"""Timelines as files: written whole or not at all, and known again on a later run."""

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from streamseg.audio.find import MEDIA_SUFFIXES, Input
from streamseg.batch.plan import output_names
from streamseg.errors import InputError, UsageError
from streamseg.files import replacing
from streamseg.formats.exports import FORMATS, write_records
from streamseg.text import json_line
from streamseg.timeline.records import Record, StartRecord, from_json, to_json, to_line

RECEIPTS = ".streamseg"


@dataclass(frozen=True)
class Output:
    path: Path
    format: str
    folder: Path | None = None
    """The output folder, if the run has one. Only there is finished work kept."""

    def write(self, start: StartRecord, records: Iterable[Record]) -> Path | None:
        """Return where the file that stood here went, if someone else had made or edited it."""
        records = list(records)  # So that a run which is killed at work leaves no partial file.
        try:
            saved = self._save_edits()
            self._write(start, records)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise InputError(f"{self.path}: cannot be written: {error.strerror}") from None
        return saved

    def _save_edits(self) -> Path | None:
        """People correct label files by hand, and a second run into their folder must not undo that."""
        receipt = self._receipt()
        if not (receipt and self.path.is_file() and self.path.stat().st_size):
            return None
        if receipt.is_file() and self._seal()["sha256"].encode() in receipt.read_bytes():
            return None
        names = (self.path.with_name(f"{self.path.name}.edited-{number}") for number in count(1))
        return self.path.rename(next(name for name in names if not name.exists()))

    def _write(self, start: StartRecord, records: Iterable[Record]) -> None:
        if receipt := self._receipt():
            receipt.unlink(missing_ok=True)
        with replacing(self.path) as partial, partial.open("w", encoding="utf-8", newline="") as stream:
            write_records(records, stream, self.format)
        if receipt:
            with replacing(receipt) as partial:
                partial.write_text(to_line(start) + json_line(self._seal()))

    def is_done(self, start: StartRecord) -> bool:
        """Whether it is complete, and came from the input, model and options that `start` describes."""
        if self.folder is None:
            return False
        stored = from_json(to_json(start))  # With its time rounded as in a file.
        try:
            receipt = self._receipt()
            first, *_, last = map(json.loads, (receipt or self.path).read_bytes().splitlines())
            complete = last == self._seal() if receipt else last["type"] == "end"
            return bool(complete and replace(from_json(first), version=start.version, labels=start.labels) == stored)
        except (OSError, ValueError, TypeError, KeyError):
            return False

    def _seal(self) -> dict[str, str]:
        return {"format": self.format, "sha256": hashlib.sha256(self.path.read_bytes()).hexdigest()}

    def _receipt(self) -> Path | None:
        """Only JSONL says where it came from and that it is complete. For other formats a hidden file does."""
        if self.folder is None or self.format == "jsonl":
            return None
        return self.folder / RECEIPTS / hashlib.sha256(bytes(self.path.relative_to(self.folder))).hexdigest()[:32]


def plan_outputs(
    inputs: Sequence[Input], target: Path | None, format_name: str, to_folder: bool
) -> Sequence[Output | None]:
    """An output for each input, or None for standard output."""
    if target is None:
        return [None] * len(inputs)
    if to_folder:
        if target.exists() and not target.is_dir():
            raise UsageError(f"{target} is a file, but -o must be a folder here")
        target.mkdir(parents=True, exist_ok=True)  # If it cannot be made, say so before the work.
        outputs = [Output(target / name, format_name, target) for name in output_names(inputs, FORMATS[format_name])]
    elif target.suffix.lower() in MEDIA_SUFFIXES:
        raise UsageError(f"-o {target}: that is the name of a recording, not of a timeline")
    else:
        outputs = [Output(target, format_name)]
    originals = {os.path.realpath(entry.path) for entry in inputs}
    for output in outputs:
        if os.path.realpath(output.path) in originals:
            raise UsageError(f"{output.path} is an input, and would be overwritten")
    return outputs
