"""Mixes channels to mono in whole hops, without losing sound to a dead or inverted leg.

The weights come from how the channels related over the last second, and glide across each hop. So the result
does not depend on how the input was cut.
"""

from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from streamseg.grid import HOP_SAMPLES, HOPS_PER_S, Audio, Block, Floats, Missing, StereoFault, to_power
from streamseg.options import SILENCE_DBFS

DECODE_ERROR = "decode_error"
MEMORY_HOPS = HOPS_PER_S
DEAD_SHARE = to_power(-30)
"""A channel this far below the loudest carries no sound."""
INVERTED_CORRELATION = -0.5
MAX_SAMPLE = 1e6
"""Beyond this a sample is damage, like NaN. Integers stored as floats stay below it."""

_GLIDE = np.linspace(1, 0, HOP_SAMPLES, dtype=np.float32)


class Downmixer:
    """For one run of 16 kHz audio. The number of channels may change between calls."""

    def __init__(self) -> None:
        self._rest = np.zeros((1, 0), np.float32)
        self._products: NDArray[np.float64] = np.zeros((MEMORY_HOPS, 1, 1))
        self._weights: Floats | None = None

    def push(self, *parts: Floats) -> list[Block]:
        """Take consecutive `(channels, samples)`, and return the hops that are now whole."""
        if (channels := len(parts[0])) != len(self._rest):
            with np.errstate(all="ignore"):
                self._rest = np.tile(self._rest.mean(axis=0), (channels, 1))
            self._products = np.zeros((MEMORY_HOPS, channels, channels))
            self._weights = None
        samples = np.concatenate((self._rest, *parts), axis=1) if self._rest.size or len(parts) > 1 else parts[0]
        whole = samples.shape[1] - samples.shape[1] % HOP_SAMPLES
        self._rest = samples[:, whole:].copy()
        return self._mix(samples[:, :whole].reshape(len(samples), -1, HOP_SAMPLES)) if whole else []

    def flush(self) -> list[Block]:
        """Return the last, short hop."""
        rest, self._rest = self._rest, self._rest[:, :0]
        return self._mix(rest[:, None]) if rest.size else []

    def _mix(self, hops: Floats) -> list[Block]:
        """`hops` is `(channels, hops, samples)`."""
        with np.errstate(all="ignore"):
            products = np.vecdot(hops[:, None], hops[None]).transpose(2, 0, 1) / np.float32(hops.shape[-1])
        if not products.max() < MAX_SAMPLE**2 / HOP_SAMPLES and not (np.abs(hops) <= MAX_SAMPLE).all():
            return self._mix_damaged(hops)
        if len(hops) == 1:
            return [Audio(hops.reshape(-1), products.reshape(-1), np.zeros(len(products), np.uint8))]
        weights, live, faults = _judge(self._recent(products))
        before = np.concatenate((weights[:1] if self._weights is None else self._weights, weights[:-1]))
        self._weights = weights[-1:]
        level, slope = np.matmul(np.stack((weights, before - weights), axis=1), hops.transpose(1, 0, 2)).swapaxes(0, 1)
        mono = level + slope * _GLIDE[: hops.shape[-1]]
        power = (products.diagonal(axis1=1, axis2=2) * live).sum(axis=1) / live.sum(axis=1, dtype=np.float32)
        return [Audio(mono.reshape(-1), power, faults)]

    def _mix_damaged(self, hops: Floats) -> list[Block]:
        """A stray bad sample becomes zero. A hop in which every channel is mostly bad is a gap."""
        good = np.abs(hops) <= MAX_SAMPLE
        hops = np.where(good, hops, np.float32(0))
        blocks: list[Block] = []
        at = 0
        for usable, run in groupby(good.mean(axis=-1).max(axis=0) >= 0.5):
            part = hops[:, at : at + len(list(run))]
            blocks += self._mix(part) if usable else [Missing(part[0].size, DECODE_ERROR)]
            at += part.shape[1]
        return blocks

    def _recent(self, products: Floats) -> NDArray[np.float64]:
        """Each hop's channel products, averaged over the last `MEMORY_HOPS`."""
        joined = np.concatenate((self._products, products.astype(np.float64)))
        self._products = joined[-MEMORY_HOPS:]
        totals = joined.cumsum(axis=0)
        return np.asarray((totals[MEMORY_HOPS:] - totals[:-MEMORY_HOPS]) / MEMORY_HOPS)


def _judge(products: NDArray[np.float64]) -> tuple[Floats, NDArray[np.bool_], NDArray[np.uint8]]:
    """From `(hops, channels, channels)`: each channel's weight, whether it carries sound, and each hop's fault."""
    hops = np.arange(len(products))
    power = np.maximum(products.diagonal(axis1=1, axis2=2), 1e-20)
    loudest = power.argmax(axis=1)
    top = power[hops, loudest][:, None]
    live = power > DEAD_SHARE * top
    inverted = live & (products[hops, loudest] < INVERTED_CORRELATION * np.sqrt(power * top))
    # Polarity follows the first channel, so that it does not flip whenever another one becomes the loudest.
    weights = np.where(inverted == inverted[:, :1], 1, -1) / np.sqrt(power / top).sum(axis=1, keepdims=True)
    faults = np.zeros(len(products), np.uint8)
    if power.shape[1] == 2:
        faults[~live.all(axis=1)] = StereoFault.LEG_DEAD
        faults[inverted.any(axis=1)] = StereoFault.OUT_OF_PHASE
        faults[top[:, 0] < to_power(SILENCE_DBFS)] = StereoFault.NONE
    return weights.astype(np.float32), live, faults
