"""The labelling of one file, as something that can be sent to another process."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cache
from itertools import chain, islice
from pathlib import Path

from msgspec.structs import replace

from streamseg.api import label_blocks, read_audio
from streamseg.audio.file import errors_naming
from streamseg.batch.dating import Origin
from streamseg.errors import ModelError, StreamsegError
from streamseg.model import load_model
from streamseg.options import Options
from streamseg.timeline.records import Record, StartRecord
from streamseg.timeline.stretches import Gap, Span
from streamseg.timeline.writer import RunWriter

Outcome = Iterable[Span | Gap] | StreamsegError

cached_model = cache(load_model)
"""Each process loads a model once, and forked workers inherit it."""


@dataclass(frozen=True)
class FileJob:
    path: Path
    options: Options[str]
    model_hash: str

    def start_record(self, origin: Origin | None) -> StartRecord:
        """Make it before the job runs, so that a file which changes meanwhile is done again."""
        with errors_naming(self.path):
            status = self.path.stat()
        return replace(
            cached_model(self.options.model).start_record(str(self.path), origin.utc_s if origin else None),
            size=status.st_size,
            mtime=status.st_mtime,
            options={name: value for name, value in asdict(self.options).items() if name != "model"},
            series=(origin.series or None) if origin else None,
        )

    def run(self) -> Iterator[Span | Gap]:
        options = self.options.with_model(cached_model(self.options.model))
        if options.model.hash != self.model_hash:
            raise ModelError(f"{self.options.model}: a worker has another version of this model")
        yield from label_blocks(read_audio(self.path, options), options)


def run_records(writer: RunWriter, stretches: Iterable[Span | Gap]) -> Iterator[Record]:
    """A whole run. A file that cannot be opened raises before there is any record."""
    stretches = iter(stretches)
    first = list(islice(stretches, 1))
    yield writer.start
    for stretch in chain(first, stretches):
        yield from writer.write(stretch)
    yield writer.end()
