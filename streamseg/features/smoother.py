"""The rolling 1 s average.

Hop `h`'s segment ends with that hop, so the ten segments from `h - 4` to `h + 5` are centred on it. Hops too quiet to
hear barely count: otherwise a silence, or the nothing before and after a stream, would colour its neighbours.
"""

import numpy as np

from streamseg.features.stage import Shapes, State, new_state, with_history
from streamseg.grid import HOPS_PER_S, Bools, Floats

WINDOW_HOPS = HOPS_PER_S
SMOOTHER_LOOKAHEAD_HOPS = WINDOW_HOPS // 2
_WEIGHTS = np.array([1e-3, 1], np.float32)


def smoother_state(width: int) -> Shapes:
    return {"smoother": (WINDOW_HOPS, width + 1)}


def smooth(vectors: Floats, audible: Bools, state: State) -> Floats:
    """Average `vectors` `(streams, hops, width)` over the hops that are `audible` `(streams, hops)`."""
    weights = _WEIGHTS[audible.view(np.uint8), None]
    weighted = np.concatenate((vectors * weights, weights), axis=-1)
    totals = with_history(weighted, state, "smoother").cumsum(axis=1, dtype=np.float64)
    sums = totals[:, WINDOW_HOPS:] - totals[:, :-WINDOW_HOPS]
    return np.asarray(sums[..., :-1] / sums[..., -1:], np.float32)


def smooth_clips(vectors: Floats, audible: Bools) -> Floats:
    """`smooth` for whole clips, with the look-ahead undone."""
    ahead = (0, SMOOTHER_LOOKAHEAD_HOPS)
    state = new_state(smoother_state(vectors.shape[-1]), len(vectors))
    late = smooth(np.pad(vectors, ((0, 0), ahead, (0, 0)), "edge"), np.pad(audible, ((0, 0), ahead)), state)
    return late[:, SMOOTHER_LOOKAHEAD_HOPS:]
