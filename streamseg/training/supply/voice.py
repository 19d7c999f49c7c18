"""Turns read speech into song, rap or other manners of talk with the WORLD vocoder."""

import warnings
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks

from streamseg.grid import SAMPLE_RATE, Floats
from streamseg.training.mixer.effects import chance

with warnings.catch_warnings(action="ignore"):  # That it uses pkg_resources.
    import pyworld

Doubles = NDArray[np.float64]
FRAME_MS = 10.0
FRAMES_PER_S = 1000 / FRAME_MS
SCALES = ((0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 3, 5, 7, 10), (0, 2, 4, 7, 9))
# Ranges of pitch, of its swings and of pace, against the speaker's own. Each manner has one trait of song at most.
MANNERS = {
    "lively": ((0.8, 1.3), (0.8, 1.8), (1.0, 1.5)),
    "routine": ((0.85, 1.35), (0.2, 0.7), (1.0, 1.5)),
    "excited": ((1.35, 2.1), (0.8, 1.5), (0.85, 1.3)),
    "slow": ((0.85, 1.25), (0.8, 1.5), (0.6, 0.9)),
}
WHISPER_SHARE = 0.08


@dataclass(frozen=True)
class Voice:
    pitch_hz: Doubles
    """Per frame; 0 where unvoiced."""
    envelope: Doubles
    """Per frame, the power spectrum."""


def analyse(samples: Floats) -> Voice:
    signal = samples.astype(np.float64)
    rough, times = pyworld.dio(signal, SAMPLE_RATE, frame_period=FRAME_MS, allowed_range=0.2)
    pitch_hz = pyworld.stonemask(signal, rough, times, SAMPLE_RATE)
    return Voice(pitch_hz, pyworld.cheaptrick(signal, pitch_hz, times, SAMPLE_RATE))


def synthesise(voice: Voice, rng: Generator) -> Floats:
    """With a random breathiness, and a slightly longer or shorter vocal tract."""
    bins = voice.envelope.shape[1]
    warped = np.minimum(np.arange(bins) * rng.uniform(0.85, 1.08), bins - 1).astype(int)
    breath = 10 ** (np.linspace(rng.uniform(-50, -22), rng.uniform(-14, -1), bins) / 20)
    aperiodicity = np.where(voice.pitch_hz[:, None] > 0, breath, 1.0)
    envelope = np.ascontiguousarray(voice.envelope[:, warped])
    return np.asarray(pyworld.synthesize(voice.pitch_hz, envelope, aperiodicity, SAMPLE_RATE, FRAME_MS), np.float32)


def sing(voice: Voice, rng: Generator) -> Voice:
    """Anything from opera to half-spoken verses, by trained singers and by those who slide and drift off the note."""
    untrained = rng.choice((0, 0.5, 1, 1))
    step_frames = FRAMES_PER_S * 30 / rng.uniform(70, 160)
    steps = [(1, 1, 1, 1, 2), (1, 1, 1, 2, 2, 3, 4), (1, 2, 2, 3, 4, 6)][rng.integers(3)]
    voice, onsets = _set_to_beat(voice, rng, step_frames, steps, last_steps=(2, 3, 4, 6), rest_steps=(0, 1, 2, 3, 5))
    voiced = voice.pitch_hz > 0
    spoken = 12 * np.log2(np.interp(np.arange(len(voiced)), np.flatnonzero(voiced), voice.pitch_hz[voiced]))
    scale = np.add.outer((-12, 0, 12), SCALES[rng.integers(len(SCALES))]).ravel()
    key = min(np.median(spoken) + rng.uniform(2, 15 - 5 * untrained), 12 * np.log2(620))
    tune, held_s = np.zeros(len(voiced)), np.zeros(len(voiced))
    degree = middle = len(scale) // 3
    moves = (-2, -1, -1, 0, 1, 1, 2) + (0,) * rng.choice((0, 2, 2, 8))
    for start, stop in pairwise(onsets):
        slur = [int(rng.integers(start + 10, stop - 10))] if stop - start > 35 and chance(rng, 0.5) else []
        for first, last in pairwise((start, *slur, stop)):
            degree = np.clip(degree + rng.choice(moves), middle - 4, middle + 5)
            held_s[first:last] = np.arange(last - first) / FRAMES_PER_S
            scoop = rng.uniform(0, 1.5) * np.exp(-held_s[first:last] / 0.06)
            tune[first:last] = key + scale[degree] + rng.normal(0, 0.12 + 0.25 * untrained) - scoop
    turns = np.cumsum(rng.uniform(4.8, 6.8) + gaussian_filter1d(rng.normal(0, 3, len(tune)), 30)) / FRAMES_PER_S
    depth = rng.choice((0, 0.2, 0.4, 0.8, 1.2)) * (1 - 0.7 * untrained)
    vibrato = np.sin(2 * np.pi * turns) * depth * np.clip(held_s * 4 - 0.4, 0, 1)
    unsteady = gaussian_filter1d(rng.normal(0, rng.uniform(0.2, 0.9), len(tune)), 3)
    unsteady += gaussian_filter1d(rng.normal(0, 1.8 * untrained, len(tune)), 12)
    natural = np.clip(spoken - gaussian_filter1d(spoken, 15), -3, 3) * rng.uniform(0, 0.6)
    semitones = gaussian_filter1d(tune, rng.uniform(1, 4 + 2 * untrained)) + vibrato + unsteady + natural
    return Voice(np.where(voiced, 2 ** (semitones / 12), 0), voice.envelope)


def rap(voice: Voice, rng: Generator, sixteenth_s: float) -> Voice:
    """Syllables on the sixteenths, from the first sample on, in a raised and level voice."""
    steps = (1, 1, 1, 1, 1, 2)
    voice, _ = _set_to_beat(voice, rng, sixteenth_s * FRAMES_PER_S, steps, last_steps=(2, 2, 3), rest_steps=(0, 1, 2))
    usual_hz = np.median(voice.pitch_hz[voice.pitch_hz > 0])
    return Voice(usual_hz * rng.uniform(1.05, 1.5) * (voice.pitch_hz / usual_hz) ** rng.uniform(0.5, 1), voice.envelope)


def chat(voice: Voice, rng: Generator) -> Voice:
    """Read speech in one of `MANNERS`, with hesitations and laughs, or in a whisper."""
    if chance(rng, WHISPER_SHARE):
        hz = np.linspace(1, SAMPLE_RATE / 2, voice.envelope.shape[1])
        return Voice(np.zeros_like(voice.pitch_hz), voice.envelope / (1 + (rng.uniform(500, 1500) / hz) ** 3))
    height, swing, pace = (rng.uniform(*limits) for limits in rng.choice(list(MANNERS.values())))
    voiced = voice.pitch_hz > 0
    usual_hz = np.median(voice.pitch_hz[voiced])
    pitch_hz = usual_hz * height * (voice.pitch_hz / usual_hz) ** swing
    vowels = _vowels(voice)[1]
    parts = []
    for start, stop in pairwise((0, *np.sort(rng.choice(vowels, rng.integers(1, 6))), len(voiced))):
        frames = np.arange(start, stop - 0.5, pace).astype(int)
        parts.append(Voice(pitch_hz[frames], voice.envelope[frames]))
        if stop < len(voiced) and voiced[stop]:
            parts.append((_laugh if chance(rng, 0.3) else _hesitate)(pitch_hz[stop], voice.envelope[stop], rng))
    pitch_hz = np.concatenate([part.pitch_hz for part in parts])
    return Voice(np.minimum(pitch_hz, 700), np.concatenate([part.envelope for part in parts]))


def _hesitate(pitch_hz: float, envelope: Doubles, rng: Generator) -> Voice:
    along = np.linspace(0, 1, rng.integers(15, 60))
    semitones = gaussian_filter1d(rng.normal(0, 0.5, len(along)), 2) - along * rng.uniform(0, 3)
    return Voice(pitch_hz * 2 ** (semitones / 12), np.outer(np.exp(-along * rng.uniform(0, 2)), envelope))


def _laugh(pitch_hz: float, envelope: Doubles, rng: Generator) -> Voice:
    along = np.linspace(0, 1, rng.integers(50, 150))
    turns = np.cumsum(rng.uniform(4, 6.5) + gaussian_filter1d(rng.normal(0, 4, len(along)), 10)) / FRAMES_PER_S
    bursts = np.sin(np.pi * turns) ** 2
    semitones = rng.uniform(3, 14) - along * rng.uniform(0, 8) + bursts * rng.uniform(1, 4)
    level = (bursts**2 + 0.02) * np.exp(-along * rng.uniform(0, 2))
    return Voice(
        np.where(bursts > rng.uniform(0.2, 0.7), pitch_hz * 2 ** (semitones / 12), 0), np.outer(level, envelope)
    )


def _vowels(voice: Voice) -> tuple[Doubles, NDArray[np.intp]]:
    """How much of a vowel each frame is, and the frame at the heart of each syllable."""
    vowel = gaussian_filter1d(np.sqrt(voice.envelope.sum(axis=1)) * (voice.pitch_hz > 0), 2)
    return vowel, find_peaks(vowel, height=0.12 * np.quantile(vowel, 0.95), distance=11)[0]


def _set_to_beat(
    voice: Voice,
    rng: Generator,
    step_frames: float,
    steps: tuple[int, ...],
    *,
    last_steps: tuple[int, ...],
    rest_steps: tuple[int, ...],
) -> tuple[Voice, list[int]]:
    """Stretch each syllable's vowel to a whole number of steps, in lines with rests. Also returns the onsets."""
    energy = voice.envelope.sum(axis=1)
    vowel, peaks = _vowels(voice)
    valleys = [left + int(energy[left:right].argmin()) for left, right in pairwise(peaks)]
    places, gains, onsets = [], [], [0]
    clock, left_in_line = 0.0, rng.integers(4, 14)
    for peak, (start, stop) in zip(peaks[1:], pairwise(valleys), strict=False):
        start, stop = max(start, peak - 16), min(stop, peak + 20)
        left_in_line -= 1
        clock += step_frames * rng.choice(steps if left_in_line else last_steps)
        frames = round(clock) - onsets[-1]
        give = (vowel[start:stop] / vowel[peak]) ** 3 + 1e-6
        ends = np.cumsum(1 + give / give.sum() * max(0, frames - (stop - start)))
        places.append(np.interp(np.linspace(0, ends[-1], frames), ends, np.arange(start, stop)))
        gains.append(np.full(frames, vowel[peak] ** -1.4))
        if not left_in_line:
            left_in_line = rng.integers(4, 14)
            clock += step_frames * rng.choice(rest_steps)
            rest = round(clock) - onsets[-1] - frames
            places.append(np.full(rest, stop - 1))
            gains.append(gains[-1][0] * np.exp(-np.minimum(np.arange(rest), 25)))
        onsets.append(round(clock))
    place = np.concatenate(places)
    before, share = place.astype(int), (place % 1)[:, None]
    envelope = voice.envelope[before] * (1 - share) + voice.envelope[before + 1] * share
    level = np.exp(gaussian_filter1d(np.log(np.concatenate(gains)), 1.5))
    return Voice(voice.pitch_hz[np.round(place).astype(int)], envelope * level[:, None] + 1e-16), onsets
