"""The Python interface: `segment` for whole recordings, `Segmenter` for pushed samples."""

from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from streamseg.engine import Engine
from streamseg.errors import UsageError
from streamseg.grid import SAMPLE_RATE, SILENCE_DBFS, Block
from streamseg.model import DEFAULT_MODEL, Model, load_model
from streamseg.sources.convert import Converter, convert_array
from streamseg.sources.file import FILE_BLOCK_S, read_file
from streamseg.timeline.records import Change, Event, Gap, Span

ModelChoice = Model | str | PathLike[str]


class Segmenter:
    """Labels one stream of pushed samples. Any way of cutting them gives the same spans."""

    def __init__(
        self,
        *,
        sample_rate: int = SAMPLE_RATE,
        model: ModelChoice = DEFAULT_MODEL,
        channel: int | None = None,
        silence_dbfs: float = SILENCE_DBFS,
        max_span_s: float | None = None,
    ) -> None:
        self._sample_rate = sample_rate
        self._converter = Converter(channel=channel)
        self._engine = Engine(as_model(model), silence_dbfs=silence_dbfs)
        self._stream = self._engine.open(max_span_s=max_span_s)
        self._finished = False

    @property
    def label(self) -> str | None:
        """The latest final label, which describes the audio of 2 s ago. None before that and after a gap."""
        return self._stream.spans.label

    def push(self, samples: ArrayLike) -> list[Span | Gap]:
        """Take `(samples,)` or `(samples, channels)`, and return the spans that ended."""
        array = np.atleast_1d(samples)
        step = max(1, int(FILE_BLOCK_S * self._sample_rate))
        parts = (array[at : at + step] for at in range(0, len(array), step))
        return self._advance(block for part in parts for block in self._converter.push_array(part, self._sample_rate))

    def finish(self) -> list[Span | Gap]:
        """End the stream, and return the remaining spans."""
        spans = self._advance(self._converter.flush())
        self._finished = True
        return spans + _stretches(self._engine.close(self._stream))

    def _advance(self, blocks: Iterable[Block]) -> list[Span | Gap]:
        if self._finished:
            raise UsageError("this Segmenter has finished; make a new one for more audio")
        return [span for block in blocks for span in _stretches(self._engine.push({self._stream: block})[self._stream])]


def segment(
    audio: str | PathLike[str] | ArrayLike,
    *,
    sample_rate: int | None = None,
    model: ModelChoice = DEFAULT_MODEL,
    channel: int | None = None,
    track: int | None = None,
    silence_dbfs: float = SILENCE_DBFS,
) -> list[Span | Gap]:
    """The spans and gaps that tile a file, or an array with its `sample_rate`."""
    return list(
        label_blocks(read_audio(audio, sample_rate, track=track, channel=channel), as_model(model), silence_dbfs)
    )


def read_audio(
    audio: str | PathLike[str] | ArrayLike, sample_rate: int | None, *, track: int | None, channel: int | None
) -> Iterator[Block]:
    if isinstance(audio, str | PathLike):
        return read_file(Path(audio), track=track, channel=channel)
    if sample_rate is None:
        raise UsageError("an array needs its sample_rate")
    return convert_array(np.atleast_1d(audio), sample_rate, channel=channel, block_s=FILE_BLOCK_S)


def label_blocks(blocks: Iterable[Block], model: Model, silence_dbfs: float = SILENCE_DBFS) -> Iterator[Span | Gap]:
    """Yield each span or gap of one recording as soon as it is final."""
    engine = Engine(model, silence_dbfs=silence_dbfs)
    stream = engine.open()
    for block in blocks:
        yield from _stretches(engine.push({stream: block})[stream])
    yield from _stretches(engine.close(stream))


def _stretches(events: Iterable[Event]) -> list[Span | Gap]:
    return [event for event in events if not isinstance(event, Change)]


def as_model(model: ModelChoice) -> Model:
    return model if isinstance(model, Model) else load_model(model)
