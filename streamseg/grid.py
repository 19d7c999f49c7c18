"""The clock that every stage shares, and the blocks in which audio travels on it."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

SAMPLE_RATE = 16_000
FRAME_SAMPLES = 800
FRAME_STEP_SAMPLES = 400
HOP_SAMPLES = 1_600
HOPS_PER_S = SAMPLE_RATE // HOP_SAMPLES
FRAMES_PER_HOP = HOP_SAMPLES // FRAME_STEP_SAMPLES
FRAMES_PER_SEGMENT = 7
DELAY_HOPS = 19
"""A hop's label is final once this many later hops have arrived: 2 s after the hop's first sample."""

FLOOR_DBFS = -120.0


DECODE_ERROR = "decode_error"
NO_AUDIO = "no_audio"
"""The reasons that a recording's own time is `Missing`: it is damaged, or its sound begins after its picture."""


class StereoFault(IntEnum):
    NONE = 0
    LEFT_DEAD = 1
    OUT_OF_PHASE = 2
    RIGHT_DEAD = 3


@dataclass(frozen=True, slots=True)
class Audio:
    """Mono audio at 16 kHz. Only a block that a gap or the end follows may stop inside a hop."""

    samples: Floats
    power: Floats
    """Per hop, the variance of the channels that carry sound, before they were mixed."""
    faults: NDArray[np.uint8]
    """Per hop, a `StereoFault`."""

    @property
    def sample_count(self) -> int:
        return len(self.samples)

    @classmethod
    def from_mono(cls, samples: Floats) -> Self:
        whole = len(samples) - len(samples) % HOP_SAMPLES
        power = hop_power(samples[:whole])
        if len(rest := samples[whole:]):
            power = np.append(power, rest.var())
        return cls(samples, power, np.zeros(len(power), np.uint8))


@dataclass(frozen=True, slots=True)
class Missing:
    """Time that passed without usable audio."""

    sample_count: int
    reason: str


Block = Audio | Missing


def hop_power(samples: Floats) -> Floats:
    """The variance of each hop, since a DC offset is no sound: `(..., hops * HOP_SAMPLES)` to `(..., hops)`."""
    hops = samples.reshape(*samples.shape[:-1], samples.shape[-1] // HOP_SAMPLES, HOP_SAMPLES)
    power: Floats = hops.var(axis=-1)
    return power


def to_dbfs(power: float) -> float:
    """A mean square as dB relative to full scale, no lower than `FLOOR_DBFS`."""
    return float(10 * np.log10(max(to_power(FLOOR_DBFS), power)))


def to_power(dbfs: float) -> float:
    return float(10 ** (dbfs / 10))
