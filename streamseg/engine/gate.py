"""The silence gate: a quiet stretch is silence once it is too long to be a pause."""

import numpy as np

from streamseg.grid import Bools

MIN_SILENCE_HOPS = 12
GATE_REACH_HOPS = MIN_SILENCE_HOPS - 1


def silent(audible: Bools) -> Bools:
    """Which hops lie in a long quiet run. `audible` has `GATE_REACH_HOPS` more hops on each side than the result."""
    return _any_in_window(~_any_in_window(audible))


def _any_in_window(flags: Bools) -> Bools:
    counts = np.zeros((len(flags), flags.shape[1] + 1), np.intp)
    np.cumsum(flags, axis=1, out=counts[:, 1:])
    return counts[:, MIN_SILENCE_HOPS:] > counts[:, :-MIN_SILENCE_HOPS]
