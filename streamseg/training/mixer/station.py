"""What a station and a receiver do to a whole programme."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from streamseg.grid import SAMPLE_RATE, Floats
from streamseg.training.mixer import effects
from streamseg.training.mixer.effects import chance, gain, log_uniform


@dataclass(frozen=True)
class Station:
    squeeze_db: float
    """How deep its compressor works, or 0."""
    line_gain: float
    """The level of its hiss or hum against the programme, or 0."""
    response_db: Floats
    level_db: float


def draw_station(rng: Generator) -> Station:
    response_db = np.zeros(len(effects.CURVE_HZ), np.float32)
    if chance(rng, 0.05):
        response_db = effects.loudspeaker(rng)
    elif chance(rng, 0.17):
        response_db = effects.telephone(rng)
    elif chance(rng, 0.25):
        low_hz, high_hz = log_uniform(rng, 30, 200), rng.uniform(4000, SAMPLE_RATE / 2)
        response_db = effects.band(low_hz, high_hz, (3, 10, 40)[rng.integers(3)]) + effects.equaliser(rng, 2)
    line_gain = float(gain(-rng.uniform(28, 55))) * chance(rng, 0.45)
    return Station(14 * chance(rng, 0.35), line_gain, response_db, rng.triangular(-53, -24, -9))
