"""The feature vectors of a whole recording."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from streamseg.features.stage import FeatureSet, new_state, with_history
from streamseg.grid import HOP_SAMPLES, Audio, Block, Bools, Floats, hop_power, to_power
from streamseg.options import SILENCE_DBFS

_BLOCK_SAMPLES = 256 * HOP_SAMPLES


def whole_vectors(
    blocks: Iterable[Block], features: FeatureSet, silence_dbfs: float = SILENCE_DBFS
) -> tuple[Floats, Bools]:
    """Each hop's vector, `(hops, width)`, and whether the hop is audible."""
    vectors, audible = zip(*vector_blocks(blocks, features, silence_dbfs), strict=True)
    return np.concatenate(vectors), np.concatenate(audible)


def vector_blocks(blocks: Iterable[Block], features: FeatureSet, silence_dbfs: float) -> Iterator[tuple[Floats, Bools]]:
    """The vectors, and whether each hop is audible. The look-ahead is undone, so that row `h` describes hop `h`."""
    ahead = features.lookahead_hops
    state = new_state({**features.state_shapes, "power": (ahead,)}, 1)
    early = ahead
    tail = np.zeros((ahead + 1) * HOP_SAMPLES - 1, np.float32)
    for samples in _whole_hops(chain(_samples(blocks), [tail])):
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
