"""Mixes channels to mono in whole hops, without losing sound to a dead or inverted leg, and takes out a DC offset.

The weights come from how the channels related over the last second, and glide across each hop. So the result
does not depend on how the input was cut.
"""

from collections import defaultdict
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

_Doubles = NDArray[np.float64]
_GLIDE = np.linspace(1, 0, HOP_SAMPLES, dtype=np.float32)
_ONES = np.ones(HOP_SAMPLES, np.float32)


class Downmixer:
    """The state of one run of 16 kHz audio, for `mix_whole_hops`. The number of channels may change on the way."""

    def __init__(self) -> None:
        self.unmixed = np.zeros((1, 0), np.float32)
        self._begin(1, ())

    def add(self, *parts: Floats, lfe: tuple[int, ...] = ()) -> None:
        """Take consecutive `(channels, samples)`. `lfe` lists the low-frequency effects channels."""
        if (channels := len(parts[0])) != len(self.unmixed) or lfe != self.lfe:
            with np.errstate(all="ignore"):
                self.unmixed = np.tile(self.unmixed.mean(axis=0), (channels, 1))
            self._begin(channels, lfe)
        joining = self.unmixed.size or len(parts) > 1
        self.unmixed = np.concatenate((self.unmixed, *parts), axis=1) if joining else parts[0]

    def flush(self) -> list[Block]:
        """Return the last, short hop."""
        rest, self.unmixed = self.unmixed, self.unmixed[:, :0]
        return _mix([self], rest[None, :, None])[0] if rest.size else []

    def _begin(self, channels: int, lfe: tuple[int, ...]) -> None:
        self.lfe = lfe
        self.offset = np.zeros(channels, np.float32)
        self.products = np.zeros((MEMORY_HOPS, channels, channels))
        self.slopes = np.zeros((MEMORY_HOPS, len(lfe)))
        self.weights: Floats | None = None


def mix_whole_hops(mixers: Sequence[Downmixer]) -> list[list[Block]]:
    """The hops that are now whole, for each. Those of one shape are mixed together, at little more cost than one."""
    alike = defaultdict(list)
    for mixer in mixers:
        if hop_count := mixer.unmixed.shape[1] // HOP_SAMPLES:
            alike[len(mixer.unmixed), mixer.lfe, hop_count].append(mixer)
    mixed: dict[Downmixer, list[Block]] = {}
    for (channels, _, hop_count), group in alike.items():
        whole = hop_count * HOP_SAMPLES
        parts = [mixer.unmixed[:, :whole] for mixer in group]
        for mixer in group:
            mixer.unmixed = mixer.unmixed[:, whole:].copy()
        hops = (np.array(parts) if len(parts) > 1 else parts[0]).reshape(len(group), channels, hop_count, HOP_SAMPLES)
        mixed.update(zip(group, _mix(group, hops), strict=True))
    return [mixed.get(mixer, []) for mixer in mixers]


def _mix(mixers: Sequence[Downmixer], hops: Floats) -> list[list[Block]]:
    """`hops` is `(mixers, channels, hops, samples)`."""
    with np.errstate(all="ignore"):
        means, products = _moments(hops)
    if not products.max() < MAX_SAMPLE**2 / HOP_SAMPLES and not (np.abs(hops) <= MAX_SAMPLE).all():
        return [_mix_damaged(mixer, its_hops) for mixer, its_hops in zip(mixers, hops, strict=True)]
    if (offsets := _offsets(mixers, means, products, hops.shape[-1])) is not None:
        hops = hops - offsets.swapaxes(1, 2)[..., None]
        means, products = _moments(hops)
    products -= means[..., None, :] * means[..., None]
    power = np.maximum(products.diagonal(axis1=2, axis2=3), 0)
    if hops.shape[1] == 1:
        mono, power, faults = hops, power[..., 0], np.zeros(power.shape[:2], np.uint8)
    else:
        weights, live, faults = _weigh(mixers, hops, products)
        first = [its[0] if mixer.weights is None else mixer.weights for mixer, its in zip(mixers, weights, strict=True)]
        before = np.concatenate((np.array(first)[:, None], weights[:, :-1]), axis=1)
        for mixer, last in zip(mixers, weights[:, -1], strict=True):
            mixer.weights = last
        sums = np.matmul(np.stack((weights, before - weights), axis=2), hops.swapaxes(1, 2))
        mono = sums[:, :, 1] * _GLIDE[: hops.shape[-1]]
        mono += sums[:, :, 0]
        power = (power * live).sum(axis=2) / live.sum(axis=2, dtype=np.float32)
    return [[Audio(*arrays)] for arrays in zip(mono.reshape(len(mixers), -1), power, faults, strict=True)]


def _mix_damaged(mixer: Downmixer, hops: Floats) -> list[Block]:
    """A stray bad sample becomes zero. A hop in which every channel is mostly bad is a gap."""
    good = np.abs(hops) <= MAX_SAMPLE
    hops = np.where(good, hops, np.float32(0))
    blocks: list[Block] = []
    at = 0
    for usable, run in groupby(good.mean(axis=-1).max(axis=0) >= 0.5):
        part = hops[:, at : at + len(list(run))]
        blocks += _mix([mixer], part[None])[0] if usable else [Missing(part[0].size, DECODE_ERROR)]
        at += part.shape[1]
    return blocks


def _offsets(mixers: Sequence[Downmixer], means: Floats, products: Floats, hop_samples: int) -> Floats | None:
    """The DC offset to take out of each `(mixer, hop, channel)`, or None if there is none.

    It is measured in a hop whose sound is weaker than the offset that is left, and then held. So audio without an
    offset stays as it is, which no high-pass filter would allow.
    """
    limit = np.maximum(products.diagonal(axis1=2, axis2=3) - means * means, LEAST_OFFSET_POWER)
    offsets = np.array([mixer.offset for mixer in mixers])[:, None].repeat(means.shape[1], axis=1)
    while hop_samples == HOP_SAMPLES and (changed := np.square(means - offsets) > limit).any():
        for row in np.flatnonzero(changed.any(axis=(1, 2))).tolist():
            at = row, changed[row].any(axis=1).argmax()
            offsets[row, at[1] :] = mixers[int(row)].offset = np.where(changed[at], means[at], offsets[at])
    return offsets if offsets.any() else None


def _weigh(mixers: Sequence[Downmixer], hops: Floats, products: Floats) -> tuple[Floats, Bools, NDArray[np.uint8]]:
    """`_judge` for each mixer and hop. An LFE channel is left out, unless it holds more than bass or the only sound."""
    recent, memories = _running_mean([mixer.products for mixer in mixers], products)
    for mixer, memory in zip(mixers, memories, strict=True):
        mixer.products = memory
    mixed = np.ones(recent.shape[:3], np.bool_)
    if lfe := list(mixers[0].lfe):
        steps = np.diff(hops[:, lfe])
        hop_slopes = np.vecdot(steps, steps).swapaxes(1, 2) / np.float32(hops.shape[-1])
        slopes, memories = _running_mean([mixer.slopes for mixer in mixers], hop_slopes)
        for mixer, memory in zip(mixers, memories, strict=True):
            mixer.slopes = memory
        power = recent.diagonal(axis1=2, axis2=3)
        alone = np.delete(power, lfe, axis=2).max(axis=2, initial=0, keepdims=True) < to_power(SILENCE_DBFS)
        mixed[..., lfe] = alone | (slopes > BASS_SLOPE * power[..., lfe])
        recent *= mixed[..., None, :] * mixed[..., None]
    weights, live, faults = _judge(recent.reshape(-1, *recent.shape[2:]))
    return weights.reshape(mixed.shape) * mixed, live.reshape(mixed.shape), faults.reshape(mixed.shape[:2])


def _running_mean(memories: list[_Doubles], values: Floats) -> tuple[_Doubles, _Doubles]:
    """Each `(mixer, hop, ...)` averaged with those before it over `MEMORY_HOPS`, and what to remember next."""
    joined: _Doubles = np.concatenate((np.array(memories), values), axis=1)
    totals = joined.cumsum(axis=1)
    return (totals[:, MEMORY_HOPS:] - totals[:, :-MEMORY_HOPS]) / MEMORY_HOPS, joined[:, -MEMORY_HOPS:]


def _moments(hops: Floats) -> tuple[Floats, Floats]:
    """Each hop's means, `(mixers, hops, channels)`, and its mean products, `(mixers, hops, channels, channels)`."""
    count = hops.shape[-1]
    means = np.vecdot(hops, _ONES[:count]).swapaxes(1, 2) / np.float32(count)
    return means, np.vecdot(hops[:, :, None], hops[:, None]).transpose(0, 3, 1, 2) / np.float32(count)


def _judge(products: _Doubles) -> tuple[Floats, NDArray[np.bool_], NDArray[np.uint8]]:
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
