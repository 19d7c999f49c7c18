"""The Python interface: `segment` for whole recordings, `Segmenter` for pushed samples, `classify` for clips."""

from collections import Counter
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from streamseg.audio.convert import Converter, convert_array, push_long_array
from streamseg.audio.file import FILE_BLOCK_S, read_file
from streamseg.engine import Engine
from streamseg.errors import InputError, UsageError
from streamseg.features.recording import vector_blocks, whole_vectors
from streamseg.features.stage import FeatureSet
from streamseg.grid import SAMPLE_RATE, Audio, Block, Bools, Floats
from streamseg.model import Model, load_model
from streamseg.options import DEFAULT_MODEL, SILENCE_DBFS, Options
from streamseg.timeline.labels import CLASSES, SILENCE
from streamseg.timeline.stretches import Change, Event, Gap, Span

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
        return self._advance(push_long_array(self._converter, np.atleast_1d(samples), self._sample_rate, FILE_BLOCK_S))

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
    options = Options(as_model(model), channel, track, silence_dbfs)
    return list(label_blocks(read_audio(audio, options, sample_rate), options))


def read_audio(
    audio: str | PathLike[str] | ArrayLike, options: Options[Model], sample_rate: int | None = None
) -> Iterator[Block]:
    if isinstance(audio, str | PathLike):
        return read_file(Path(audio), track=options.track, channel=options.channel)
    if sample_rate is None:
        raise UsageError("an array needs its sample_rate")
    return convert_array(np.atleast_1d(audio), sample_rate, channel=options.channel, block_s=FILE_BLOCK_S)


def label_blocks(blocks: Iterable[Block], options: Options[Model]) -> Iterator[Span | Gap]:
    """Yield each span or gap of one recording as soon as it is final."""
    engine = Engine(options.model, silence_dbfs=options.silence_dbfs)
    stream = engine.open()
    for block in blocks:
        yield from _stretches(engine.push({stream: block})[stream])
    yield from _stretches(engine.close(stream))


def _stretches(events: Iterable[Event]) -> list[Span | Gap]:
    return [event for event in events if not isinstance(event, Change)]


def as_model(model: ModelChoice) -> Model:
    return model if isinstance(model, Model) else load_model(model)


def classify(
    path: str | PathLike[str], *, model: ModelChoice = DEFAULT_MODEL, silence_dbfs: float = SILENCE_DBFS
) -> tuple[str, float]:
    """A label and its confidence, in constant memory. Only a clip with nothing to hear is silence.

    The codes of the whole clip are averaged, as in the APE paper. That would make speech followed by music into
    speech over music, so a model of the broadcast classes gives the label that lasts longest instead.
    """
    path, model = Path(path), as_model(model)
    if model.classes == CLASSES:
        return _longest_label(path, Options(model, silence_dbfs=silence_dbfs))
    total, hops = np.zeros(model.backend.code_width), 0
    for vectors, audible in vector_blocks(_audio_blocks(path), model.features, silence_dbfs):
        if audible.any():
            total += model.backend.encode(vectors[audible]).sum(axis=0)
            hops += int(audible.sum())
    if not hops:
        return SILENCE, 1.0
    probabilities = model.backend.probabilities((total[None] / hops).astype(np.float32))[0]
    return model.classes[probabilities.argmax()], float(probabilities.max())


def read_vectors(path: Path, features: FeatureSet, silence_dbfs: float = SILENCE_DBFS) -> tuple[Floats, Bools]:
    """Each hop's vector, `(hops, width)`, and whether the hop is audible."""
    return whole_vectors(_audio_blocks(path), features, silence_dbfs)


def _longest_label(path: Path, options: Options[Model]) -> tuple[str, float]:
    """The confidence is the share of the audible time that has this label, times the confidence in that time."""
    lengths: Counter[str] = Counter()
    sure: dict[str, float] = dict.fromkeys(options.model.classes, 0.0)
    for span in label_blocks(_audio_blocks(path), options):
        if isinstance(span, Span) and span.label != SILENCE:
            lengths[span.label] += span.end_sample - span.start_sample
            sure[span.label] += span.confidence * (span.end_sample - span.start_sample)
    if not lengths:
        return SILENCE, 1.0
    label = max(lengths, key=lengths.__getitem__)
    return label, sure[label] / lengths.total()


def _audio_blocks(path: Path) -> Iterator[Block]:
    has_audio = False
    for block in read_file(path):
        has_audio |= isinstance(block, Audio) and len(block.samples) > 0
        yield block
    if not has_audio:
        raise InputError(f"{path}: holds no audio")
