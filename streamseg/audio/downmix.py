"""Mixes channels to mono in whole hops, without losing sound to a dead or inverted leg, and takes out a DC offset.

The weights come from how the channels related over the last second, and glide across each hop. So the result
does not depend on how the input was cut.
"""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from streamseg.grid import (
    DECODE_ERROR,
    HOP_SAMPLES,
    HOPS_PER_S,
    Audio,
    Block,
    Bools,
    Floats,
    Missing,
    StereoFault,
    to_power,
)
from streamseg.options import SILENCE_DBFS

MEMORY_HOPS = HOPS_PER_S
DEAD_SHARE = to_power(-30)
"""A channel this far below the loudest carries no sound."""
INVERTED_CORRELATION = -0.5
MAX_SAMPLE = 1e6
"""Beyond this a sample is damage, like NaN. Integers stored as floats stay below it."""
LEAST_OFFSET_POWER = to_power(-80)
BASS_SLOPE = 0.004
"""The power of the steps between samples, as a share of their own, for a tone of 160 Hz. True LFE ends at 120."""

_GLIDE = np.linspace(1, 0, HOP_SAMPLES, dtype=np.float32)
_ONES = np.ones(HOP_SAMPLES, np.float32)


class Downmixer:
    """For one run of 16 kHz audio. The number of channels may change between calls."""

    def __init__(self) -> None:
        self._rest = np.zeros((1, 0), np.float32)
        self._begin(1, ())

    def push(self, *parts: Floats, lfe: Sequence[int] = ()) -> list[Block]:
        """Take consecutive `(channels, samples)`, and return the hops that are now whole.

        `lfe` lists the channels that the format calls low-frequency effects.
        """
        if (channels := len(parts[0])) != len(self._rest) or list(lfe) != self._lfe:
            with np.errstate(all="ignore"):
                self._rest = np.tile(self._rest.mean(axis=0), (channels, 1))
            self._begin(channels, lfe)
        samples = np.concatenate((self._rest, *parts), axis=1) if self._rest.size or len(parts) > 1 else parts[0]
        whole = samples.shape[1] - samples.shape[1] % HOP_SAMPLES
        self._rest = samples[:, whole:].copy()
        return self._mix(samples[:, :whole].reshape(len(samples), -1, HOP_SAMPLES)) if whole else []

    def flush(self) -> list[Block]:
        """Return the last, short hop."""
        rest, self._rest = self._rest, self._rest[:, :0]
        return self._mix(rest[:, None]) if rest.size else []

    def _begin(self, channels: int, lfe: Sequence[int]) -> None:
        self._lfe = list(lfe)
        self._offset = np.zeros(channels, np.float32)
        self._recent_products = _RunningMean(channels, channels)
        self._recent_slopes = _RunningMean(len(lfe))
        self._weights: Floats | None = None

    def _mix(self, hops: Floats) -> list[Block]:
        """`hops` is `(channels, hops, samples)`."""
        with np.errstate(all="ignore"):
            means, products = _moments(hops)
        if not products.max() < MAX_SAMPLE**2 / HOP_SAMPLES and not (np.abs(hops) <= MAX_SAMPLE).all():
            return self._mix_damaged(hops)
        if (offsets := self._offsets(means, products, hops.shape[-1])) is not None:
            hops = hops - offsets.T[..., None]
            means, products = _moments(hops)
        products -= means[:, None] * means[..., None]
        power = np.maximum(products.diagonal(axis1=1, axis2=2), 0)
        if len(hops) == 1:
            return [Audio(hops.reshape(-1), power.reshape(-1), np.zeros(len(power), np.uint8))]
        recent = self._recent_products(products)
        if self._lfe:
            mixed = self._mixed_channels(hops, recent)
            weights, live, faults = _judge(recent * mixed[:, None] * mixed[..., None])
            weights *= mixed
        else:
            weights, live, faults = _judge(recent)
        before = np.concatenate((weights[:1] if self._weights is None else self._weights, weights[:-1]))
        self._weights = weights[-1:]
        level, slope = np.matmul(np.stack((weights, before - weights), axis=1), hops.transpose(1, 0, 2)).swapaxes(0, 1)
        mono = level + slope * _GLIDE[: hops.shape[-1]]
        return [Audio(mono.reshape(-1), (power * live).sum(axis=1) / live.sum(axis=1, dtype=np.float32), faults)]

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

    def _offsets(self, means: Floats, products: Floats, hop_samples: int) -> Floats | None:
        """The DC offset to take out of each `(hop, channel)`, or None if there is none.

        It is measured in a hop whose sound is weaker than the offset that is left, and then held. So audio without an
        offset stays as it is, which no high-pass filter would allow.
        """
        limit = np.maximum(products.diagonal(axis1=1, axis2=2) - means * means, LEAST_OFFSET_POWER)
        offsets = np.tile(self._offset, (len(means), 1))
        while hop_samples == HOP_SAMPLES and (changed := np.square(means - offsets) > limit).any():
            first = changed.any(axis=1).argmax()
            offsets[first:] = self._offset = np.where(changed[first], means[first], offsets[first])
        return offsets if offsets.any() else None

    def _mixed_channels(self, hops: Floats, recent: NDArray[np.float64]) -> Bools:
        """`(hops, channels)`. An LFE channel is left out, unless it holds more than bass or the only sound."""
        steps = np.diff(hops[self._lfe])
        slopes = self._recent_slopes(np.vecdot(steps, steps).T / np.float32(hops.shape[-1]))
        power = recent.diagonal(axis1=1, axis2=2)
        alone = np.delete(power, self._lfe, axis=1).max(axis=1, initial=0, keepdims=True) < to_power(SILENCE_DBFS)
        mixed = np.ones(power.shape, np.bool_)
        mixed[:, self._lfe] = alone | (slopes > BASS_SLOPE * power[:, self._lfe])
        return mixed


class _RunningMean:
    """Averages each hop's values with those before it, over `MEMORY_HOPS`."""

    def __init__(self, *shape: int) -> None:
        self._earlier = np.zeros((MEMORY_HOPS, *shape))

    def __call__(self, values: Floats) -> NDArray[np.float64]:
        joined = np.concatenate((self._earlier, values))
        self._earlier = joined[-MEMORY_HOPS:]
        totals = joined.cumsum(axis=0)
        return np.asarray((totals[MEMORY_HOPS:] - totals[:-MEMORY_HOPS]) / MEMORY_HOPS)


def _moments(hops: Floats) -> tuple[Floats, Floats]:
    """Each hop's means, `(hops, channels)`, and its mean products, `(hops, channels, channels)`."""
    count = hops.shape[-1]
    means = np.vecdot(hops, _ONES[:count]).T / np.float32(count)
    return means, np.vecdot(hops[:, None], hops[None]).transpose(2, 0, 1) / np.float32(count)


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
        faults[~live[:, 0]] = StereoFault.LEFT_DEAD
        faults[~live[:, 1]] = StereoFault.RIGHT_DEAD
        faults[inverted.any(axis=1)] = StereoFault.OUT_OF_PHASE
        faults[top[:, 0] < to_power(SILENCE_DBFS)] = StereoFault.NONE
    return weights.astype(np.float32), live, faults
