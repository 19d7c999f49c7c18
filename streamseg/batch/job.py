"""The labelling of one file, as something that can be sent to another process."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path

from streamseg.api import label_blocks
from streamseg.audio.file import errors_naming, read_file
from streamseg.batch.dating import Origin
from streamseg.errors import ModelError, StreamsegError
from streamseg.model import load_model
from streamseg.timeline.records import Gap, Record, Span, end_record, start_record
from streamseg.timeline.utc import format_utc, with_utc

Outcome = Iterable[Span | Gap] | StreamsegError

cached_model = cache(load_model)
"""Each process loads a model once, and forked workers inherit it."""


@dataclass(frozen=True)
class Settings:
    """All that decides the labels, apart from the audio."""

    model: str
    model_hash: str
    channel: int | None
    track: int | None
    silence_dbfs: float


@dataclass(frozen=True)
class FileJob:
    path: Path
    settings: Settings

    def run(self) -> Iterator[Span | Gap]:
        settings = self.settings
        model = cached_model(settings.model)
        if model.hash != settings.model_hash:
            raise ModelError(f"{settings.model}: a worker has another version of this model")
        blocks = read_file(self.path, track=settings.track, channel=settings.channel)
        yield from label_blocks(blocks, model, settings.silence_dbfs)


class Timeline:
    """The records of one job. Make it before the job runs, so that a file which changes meanwhile is done again."""

    def __init__(self, job: FileJob, origin: Origin | None) -> None:
        self._origin = origin
        self.lost_s = 0.0
        """The damaged audio in the records so far."""
        with errors_naming(job.path):
            status = job.path.stat()
        settings = job.settings
        self.start = start_record(
            str(job.path),
            cached_model(settings.model).name,
            settings.model_hash,
            size=status.st_size,
            mtime=status.st_mtime,
            options={"channel": settings.channel, "track": settings.track, "silence_dbfs": settings.silence_dbfs},
        )
        if origin:
            self.start["start_utc"] = format_utc(origin.utc_s)
            if origin.series:
                self.start["series"] = origin.series

    def records(self, stretches: Iterable[Span | Gap]) -> Iterator[Record]:
        """A file that cannot be opened raises from this call, before there is any record."""
        stretches = iter(stretches)
        first = next(stretches, None)
        return self._records(chain([first] if first else [], stretches))

    def _records(self, stretches: Iterable[Span | Gap]) -> Iterator[Record]:
        source = self.start["source"]
        yield self.start
        end_sample = lost_samples = 0
        for stretch in stretches:
            end_sample = stretch.end_sample
            if isinstance(stretch, Gap):
                lost_samples += end_sample - stretch.start_sample
                self.lost_s += stretch.duration
            record = stretch.record(source)
            yield with_utc(record, self._origin.utc_s) if self._origin else record
        yield end_record(source, end_sample, lost_samples)
