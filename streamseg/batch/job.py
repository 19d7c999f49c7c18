"""The work on one file, as something that can be sent to another process."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from streamseg.audio.file import Warn, errors_naming, read_frames
from streamseg.audio.losses import Decoded
from streamseg.errors import ModelError
from streamseg.model import Model, load_model
from streamseg.options import Options

cached_model = cache(load_model)
"""Each process loads a model once, and forked workers inherit it."""

Frames = Iterator[Decoded]


@dataclass(frozen=True)
class FileJob:
    path: Path
    options: Options[str]
    model_hash: str
    work: Callable[[Frames, Options[Model]], Iterator[Any]]
    """Turns the file's frames into results: spans, say, or clips."""

    def run(self, warn: Warn, watch: Callable[[Frames], Frames] = iter) -> Generator[Any, None, None]:
        """The frames pass through `watch`, which may time them or end them early."""
        options = self.options.with_model(cached_model(self.options.model))
        if options.model.hash != self.model_hash:
            raise ModelError(f"{self.options.model}: a worker has another version of this model")
        with errors_naming(self.path):
            yield from self.work(watch(read_frames(self.path, options.track, warn)), options)
