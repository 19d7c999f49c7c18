"""Whole files as clips: their feature vectors, and one label for each."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from os import PathLike
from pathlib import Path

import numpy as np

from streamseg.api import ModelChoice, as_model, label_blocks
from streamseg.errors import InputError
from streamseg.features.stage import FeatureSet, new_state, with_history
from streamseg.grid import HOP_SAMPLES, SILENCE_DBFS, Audio, Block, Bools, Floats, hop_power, to_power
from streamseg.model import DEFAULT_MODEL, Model
from streamseg.sources.file import read_file
from streamseg.timeline.labels import CLASSES, SILENCE
from streamseg.timeline.records import Span

_BLOCK_SAMPLES = 256 * HOP_SAMPLES


def classify(
    path: str | PathLike[str], *, model: ModelChoice = DEFAULT_MODEL, silence_dbfs: float = SILENCE_DBFS
) -> tuple[str, float]:
    """A label and its confidence, in constant memory. Only a clip with nothing to hear is silence.

    The codes of the whole clip are averaged, as in the APE paper. That would make speech followed by music into
    speech over music, so a model of the broadcast classes gives the label that lasts longest instead.
    """
    path, model = Path(path), as_model(model)
    if model.classes == CLASSES:
        return _longest_label(path, model, silence_dbfs)
    total, hops = np.zeros(model.backend.code_width), 0
    for vectors, audible in _vector_blocks(path, model.features, silence_dbfs):
        if audible.any():
            total += model.backend.encode(vectors[audible]).sum(axis=0)
            hops += int(audible.sum())
    if not hops:
        return SILENCE, 1.0
    probabilities = model.backend.probabilities((total[None] / hops).astype(np.float32))[0]
    return model.classes[probabilities.argmax()], float(probabilities.max())


def read_vectors(path: Path, features: FeatureSet, silence_dbfs: float = SILENCE_DBFS) -> tuple[Floats, Bools]:
    """Each hop's vector, `(hops, width)`, and whether the hop is audible."""
    vectors, audible = zip(*_vector_blocks(path, features, silence_dbfs), strict=True)
    return np.concatenate(vectors), np.concatenate(audible)


def _longest_label(path: Path, model: Model, silence_dbfs: float) -> tuple[str, float]:
    """The confidence is the share of the audible time that has this label, times the confidence in that time."""
    lengths: Counter[str] = Counter()
    sure: dict[str, float] = dict.fromkeys(model.classes, 0.0)
    for span in label_blocks(_audio_blocks(path), model, silence_dbfs):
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


def _vector_blocks(path: Path, features: FeatureSet, silence_dbfs: float) -> Iterator[tuple[Floats, Bools]]:
    """With the look-ahead undone, so that row `h` describes hop `h`."""
    ahead = features.lookahead_hops
    state = new_state({**features.state_shapes, "power": (ahead,)}, 1)
    early = ahead
    tail = np.zeros((ahead + 1) * HOP_SAMPLES - 1, np.float32)
    for samples in _whole_hops(chain(_samples(_audio_blocks(path)), [tail])):
        vectors = features(samples[None], state)[0]
        power = with_history(hop_power(samples)[None], state, "power")[0, : len(vectors)]
        yield vectors[early:], power[early:] >= to_power(silence_dbfs)
        early = max(0, early - len(vectors))


def _samples(blocks: Iterable[Block]) -> Iterator[Floats]:
    """Zeros stand for missing audio, which keeps later labels in their place."""
    for block in blocks:
        if isinstance(block, Audio):
            yield block.samples
        else:
            for left in range(block.sample_count, 0, -_BLOCK_SAMPLES):
                yield np.zeros(min(left, _BLOCK_SAMPLES), np.float32)


def _whole_hops(parts: Iterable[Floats]) -> Iterator[Floats]:
    rest = np.zeros(0, np.float32)
    for part in parts:
        rest = np.concatenate((rest, part))
        while len(rest) >= _BLOCK_SAMPLES:
            yield rest[:_BLOCK_SAMPLES]
            rest = rest[_BLOCK_SAMPLES:]
    if len(rest) >= HOP_SAMPLES:
        yield rest[: len(rest) - len(rest) % HOP_SAMPLES]
