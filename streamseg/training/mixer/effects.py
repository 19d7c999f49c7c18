"""What microphones, rooms, studios and transmitters do to sound, each with random settings."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.fft import irfft, next_fast_len, rfft
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from streamseg.grid import SAMPLE_RATE, Floats

CONTROL_SAMPLES = 80
"""Gains are worked out every 5 ms."""
CURVE_HZ = np.geomspace(20, SAMPLE_RATE / 2, 160)
"""Where frequency responses are given, in dB."""

Choice = TypeVar("Choice")


def chance(rng: Generator, probability: float) -> bool:
    return rng.random() < probability


def draw(rng: Generator, weights: Mapping[Choice, float]) -> Choice:
    totals = np.cumsum(list(weights.values()))
    return list(weights)[int(totals.searchsorted(rng.random() * totals[-1]))]


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def gain(db: float) -> np.float32:
    return np.float32(10 ** (db / 20))


def unit(samples: Floats) -> Floats:
    """Scaled to an RMS of 1."""
    return np.asarray(samples / np.float32(np.sqrt(np.vecdot(samples, samples) / len(samples)) + 1e-9), np.float32)


def unit_loudness(samples: Floats) -> Floats:
    """Scaled as by ear: the bass counts for little. Otherwise a faint bed could be all bass, and go unheard."""
    treble = samples - uniform_filter1d(samples, 48)
    return np.asarray(samples / np.float32(np.sqrt(0.7 * treble.var() + 0.3 * samples.var()) + 1e-9), np.float32)


def stretch(control: NDArray[np.floating[Any]], length: int) -> Floats:
    """One value per `CONTROL_SAMPLES` as straight lines, `length` samples long."""
    ramp = np.arange(CONTROL_SAMPLES, dtype=np.float32) / CONTROL_SAMPLES
    values = np.asarray(control, np.float32)
    return np.asarray(values[:, None] + np.diff(values, append=values[-1])[:, None] * ramp, np.float32).ravel()[:length]


def wander(rng: Generator, length: int, rate_hz: float) -> Floats:
    """A slow random curve of about unit size, one value per `CONTROL_SAMPLES`."""
    knots = rng.standard_normal(2 + int(length / SAMPLE_RATE * rate_hz))
    at = np.linspace(0, len(knots) - 1, -(-length // CONTROL_SAMPLES))
    return np.asarray(np.interp(at, np.arange(len(knots)), knots), np.float32)


def equaliser(rng: Generator, depth_db: float) -> Floats:
    """A smooth random response: a tilt and a few broad bumps."""
    knots = rng.normal(0, depth_db, rng.integers(5, 12))
    along = np.linspace(-1, 1, len(CURVE_HZ))
    bumps = uniform_filter1d(np.interp(along, np.linspace(-1, 1, len(knots)), knots), 9)
    return np.asarray(bumps + along * rng.normal(0, 1.5 * depth_db), np.float32)


def band(low_hz: float, high_hz: float, order: int = 4) -> Floats:
    """A Butterworth band-pass response."""
    loss = (1 + (low_hz / CURVE_HZ) ** (2 * min(order, 4))) * (1 + (CURVE_HZ / high_hz) ** (2 * order))
    return np.asarray(-10 * np.log10(loss), np.float32)


def telephone(rng: Generator) -> Floats:
    """A gentle or a steep pass band, and the edge of audio that is sampled at 8 kHz."""
    passed = band(rng.uniform(120, 400), rng.uniform(3000, 3800), int(rng.choice((2, 4, 8, 50))))
    return passed + band(1, rng.uniform(3600, 3950), int(rng.choice((20, 50))))


def loudspeaker(rng: Generator) -> Floats:
    """A small loudspeaker, a horn or an old microphone: a narrow band with sharp resonances."""
    peaks = uniform_filter1d(rng.normal(0, rng.uniform(2, 8), len(CURVE_HZ)), 4)
    limits = band(log_uniform(rng, 120, 650), log_uniform(rng, 2200, 6000), int(rng.choice((2, 4, 10))))
    return np.asarray(limits + peaks + equaliser(rng, 3), np.float32)


def colour(
    samples: Floats, response_db: NDArray[np.floating[Any]], *, length: int | None = None, room: Floats | None = None
) -> Floats:
    """Filter, reverberate, and change speed so as to last `length`, all with one pair of transforms."""
    length = length or len(samples)
    size = next_fast_len(len(samples) + 512, real=True)
    new_size = next_fast_len(int(size * length / len(samples)) + 1, real=True) if length != len(samples) else size
    spectrum = rfft(samples, size)[: new_size // 2 + 1]
    if room is not None:
        spectrum *= rfft(room, size)[: len(spectrum)]
    coarse_hz = np.arange(0, len(spectrum), CONTROL_SAMPLES) * (SAMPLE_RATE / new_size)
    spectrum *= stretch(10 ** (np.interp(coarse_hz, CURVE_HZ, response_db) / 20), len(spectrum))
    return np.asarray(irfft(spectrum, new_size)[:length], np.float32)


def room_response(rng: Generator, wet_db: float, decay_s: float, measured: Floats | None = None) -> Floats:
    """The direct sound, and a measured or synthetic tail that is `wet_db` above it and dies within `decay_s`."""
    length = int(decay_s * SAMPLE_RATE)
    if measured is None:
        tail = uniform_filter1d(rng.standard_normal(length, np.float32), int(rng.integers(1, 5)))
    else:
        tail = measured[np.abs(measured).argmax() :][:length]
    tail = tail * np.exp(np.arange(len(tail), dtype=np.float32) * ((-6.9 if measured is None else -3) / length))
    tail[: rng.integers(16, 320)] = 0
    tail *= gain(wet_db) / (np.linalg.norm(tail) + 1e-9)
    tail[0] = 1
    return np.asarray(tail, np.float32)


def echo(samples: Floats, delay_s: float, level_db: float) -> Floats:
    delay = min(len(samples) - 1, max(1, int(delay_s * SAMPLE_RATE)))
    result = samples.copy()
    result[delay:] += gain(level_db) * samples[:-delay]
    return result


def _control_power(samples: Floats) -> Floats:
    cells = np.pad(samples, (0, -len(samples) % CONTROL_SAMPLES)).reshape(-1, CONTROL_SAMPLES)
    return np.asarray(uniform_filter1d(np.vecdot(cells, cells), 3))


def _envelope_db(power: Floats, hold_s: float) -> Floats:
    """The level relative to the whole's: it rises at once, and falls after `hold_s`."""
    hold = max(3, int(hold_s * SAMPLE_RATE / CONTROL_SAMPLES)) | 1
    level_db = 10 * np.log10(np.maximum(power, 0) / (power.mean() + 1e-20) + 1e-8)
    held = maximum_filter1d(level_db, hold, origin=hold // 2 - 1)
    return np.asarray(np.maximum(uniform_filter1d(held, hold, origin=hold // 2 - 1), level_db), np.float32)


def squeeze(power: Floats, rng: Generator, depth_db: float) -> Floats:
    """From the power in each `CONTROL_SAMPLES`, gains that level out the loudest `depth_db` or so."""
    over_db = np.maximum(_envelope_db(power, log_uniform(rng, 0.02, 0.4)) - (6 - rng.uniform(0.3, 1) * depth_db), 0)
    return np.asarray(10 ** (-over_db * rng.uniform(0.4, 0.9) / 20), np.float32)


def compress(samples: Floats, rng: Generator, depth_db: float) -> Floats:
    return samples * stretch(squeeze(_control_power(samples), rng, depth_db), len(samples))


def compress_bands(samples: Floats, rng: Generator, depth_db: float) -> Floats:
    """A station's processor: lows and highs are compressed apart."""
    low = colour(samples, band(1, log_uniform(rng, 200, 2500), 2))
    return np.asarray(compress(low, rng, depth_db) + compress(samples - low, rng, depth_db), np.float32)


def tighten(samples: Floats, rng: Generator) -> Floats:
    """Cut the pauses out, as the editor of an advertisement does."""
    loud = _envelope_db(_control_power(samples), 0.015) > -rng.uniform(14, 24)
    keep = maximum_filter1d(loud, int(rng.integers(6, 30)))
    faded = samples * stretch(uniform_filter1d(keep.astype(np.float32), 3), len(samples))
    return faded.compress(np.repeat(keep, CONTROL_SAMPLES)[: len(samples)])


def expand(samples: Floats, rng: Generator) -> Floats:
    """A noise gate, which deepens pauses."""
    under_db = np.minimum(_envelope_db(_control_power(samples), rng.uniform(0.04, 0.15)) + rng.uniform(14, 26), 0)
    return samples * stretch(10 ** (np.maximum(under_db * 1.5, -30) / 20), len(samples))


def saturate(samples: Floats, rng: Generator, lowest_knee: float = 1.5) -> Floats:
    """Round off the peaks, from somewhere above `lowest_knee` times the RMS."""
    knee = np.float32(samples.std() * log_uniform(rng, lowest_knee, 6) + 1e-9)
    return np.asarray(np.tanh(samples / knee) * knee, np.float32)
