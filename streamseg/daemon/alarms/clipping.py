"""Finds audio whose peaks are cut off.

Resampling and lossy codecs ripple the flat tops, so no run of equal samples is left to look for. What stays is that
samples pile up near a ceiling: full scale, or a lower one if the level was turned down after the damage.
"""

import numpy as np

from streamseg.daemon.alarms.stuck import is_tone
from streamseg.grid import HOP_SAMPLES, Floats

NEAR = 0.85
MIN_SHARE_AT_FULL_SCALE = 0.12
MIN_SHARE_AT_CEILING = 0.14
MAX_CLEAN_SHARE = 0.09
"""Undamaged sound has about 0.06 of its samples near its ceiling. Shares between this and the others are in doubt."""
CEILING_QUANTILE = 0.97
MIN_CEILING = 0.03
"""Below this the sound is too faint to judge."""
_STEP = 8


def find_clipping(samples: Floats) -> list[bool | None]:
    """For each of about 2 s of whole hops, whether it is clipped. None where that cannot be told."""
    sizes = np.abs(samples[::_STEP])
    hops, rank = len(samples) // HOP_SAMPLES, int(CEILING_QUANTILE * len(sizes))
    if (ceiling := min(1.0, float(np.partition(sizes, rank)[rank]))) < MIN_CEILING:
        return [None] * hops
    shares = (sizes >= NEAR * ceiling).reshape(hops, -1).mean(axis=1)
    loud = np.flatnonzero(shares)  # Pauses are never clipped, and up to a usual amount they do not count.
    if (share := shares.sum() / max(len(loud), 0.7 * hops)) < MAX_CLEAN_SHARE or is_tone(samples > 0):
        return [False] * hops
    needed = MIN_SHARE_AT_FULL_SCALE if ceiling > 0.95 else MIN_SHARE_AT_CEILING
    return [True if share >= needed and loud[0] <= hop <= loud[-1] else None for hop in range(hops)]
