"""Mixes a new programme for every training example, from stored takes, in the mel bands themselves.

An encoder learns a fixed set of programmes by heart, and mixing audio is slower than training on it. Here a voice
meets another bed each time, or none, so that it says nothing about the label.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from streamseg.features.frames import BIN_HZ, POWER_FLOOR, PRE_EMPHASIS
from streamseg.features.learned import MEL_BANDS, MEL_FILTERS
from streamseg.grid import FRAMES_PER_HOP, HOP_SAMPLES, SAMPLE_RATE, Bools, Floats, Ints
from streamseg.training.encoder.shards import LOG_STEP, STORED_DB, TAKE_HOPS, Stock, log_bands
from streamseg.training.mixer import effects
from streamseg.training.mixer.effects import CURVE_HZ, chance, gain
from streamseg.training.mixer.plan import CONTROLS_PER_HOP, TRACKS, label, plan
from streamseg.training.mixer.station import draw_station

TEMPOS = (0.72, 1.0, 1.4)
"""The slowest, the usual and the fastest."""
WARP = 0.04
"""How far a take's bands may be stretched, as a share of their number."""
LEAK_SHAPE = 0.75
"""The window's leak depends on a frame's first and last samples, and varies as a gamma distribution of this shape."""
USUAL_LOSS, MOST_LOSS = 0.2, 1.0
"""A take is drawn in proportion to its recent loss, kept within these: beyond, its label may well be wrong."""

_TAKE_FRAMES = TAKE_HOPS * FRAMES_PER_HOP
_CONTROLS_PER_FRAME = CONTROLS_PER_HOP // FRAMES_PER_HOP
_BANDS = np.arange(MEL_BANDS, dtype=np.float32)
_BAND_HZ = BIN_HZ @ MEL_FILTERS / MEL_FILTERS.sum(axis=0)
_AMPLITUDES = np.sqrt(POWER_FLOOR * np.expm1(np.arange(256) * LOG_STEP)).astype(np.float32)
_UNEMPHASIS = (np.abs(1 - PRE_EMPHASIS * np.exp(2j * np.pi * _BAND_HZ / SAMPLE_RATE)) ** -2).astype(np.float32)


class Example(NamedTuple):
    log_mel: Floats
    classes: Ints
    sounds: Bools
    shares: Floats
    """Per hop, each track's share of the sound."""


class Remixer:
    def __init__(self, stock: Stock) -> None:
        self._stock = stock
        self._rows = {sort: np.flatnonzero(stock.sorts == sort) for sort in np.unique(stock.sorts)}
        self.losses = np.full(len(stock.sorts), MOST_LOSS / 2, np.float32)
        # Two sounds add or cancel by chance, most of all in the narrow bands. Two noises show by how much.
        one, other = np.random.default_rng(0).standard_normal((2, 3000 * HOP_SAMPLES), np.float32)
        both, first, second = (np.exp(log_bands(noise)) for noise in (one + other, one, other))
        self._interference = np.clip((both - first - second) / np.sqrt(first * second), -1.98, 1.98)
        self._leak = _window_leak()
        self._unit_power = (first @ _UNEMPHASIS).mean()

    def example(self, hops: int, rng: Generator) -> tuple[Example, list[int]]:
        """Also gives the takes that it holds, for `learn`."""
        power, tracks = np.zeros((hops * FRAMES_PER_HOP, MEL_BANDS), np.float32), np.zeros((hops, TRACKS), np.float32)
        cues, rows, sounding = plan(hops, rng), [], []
        for cue in cues:
            rows.append(row := self._draw(cue.sort, rng))
            amplitudes, its_hops = self._play(row, len(cue.heard), rng)
            amplitudes *= cue.gains[::_CONTROLS_PER_FRAME, None]
            self._add(power[cue.hops.start * FRAMES_PER_HOP : cue.hops.stop * FRAMES_PER_HOP], amplitudes, rng)
            tracks[cue.hops, cue.track] += (np.square(amplitudes) @ _UNEMPHASIS).reshape(-1, FRAMES_PER_HOP).mean(-1)
            sounding.append(its_hops)
        levels = np.sqrt(tracks / self._unit_power) + np.array([1e-8, 1e-8, 1e-4], np.float32)
        log_mel = np.log(self._broadcast(power, rng) + POWER_FLOOR)
        return Example(log_mel, *label(hops, cues, sounding), levels / levels.sum(axis=1, keepdims=True)), rows

    def learn(self, rows: list[int], loss: float) -> None:
        self.losses[rows] += 0.25 * (min(loss, 2 * MOST_LOSS) - self.losses[rows])

    def _draw(self, sort: str, rng: Generator) -> int:
        rows = self._rows[sort]
        while True:
            row = int(rows[rng.integers(len(rows))])
            if chance(rng, max(self.losses[row], USUAL_LOSS) / MOST_LOSS):
                return row

    def _play(self, row: int, hops: int, rng: Generator) -> tuple[Floats, Bools]:
        """Part of a take, at another tempo and pitch, and with another colour."""
        times = np.arange(hops * FRAMES_PER_HOP) * rng.triangular(*TEMPOS)
        frames = (times + rng.random() * max(0, _TAKE_FRAMES - times[-1])).astype(np.intp) % _TAKE_FRAMES
        amplitudes = _AMPLITUDES.take(self._stock.levels[row].take(frames, axis=0), mode="wrap")
        colour = np.exp(0.4 * rng.random() * np.cos(_BANDS * (rng.random() / 8) + rng.uniform(0, 2 * np.pi)))
        if chance(rng, 0.3):
            places = np.minimum(_BANDS * (1 + rng.uniform(-WARP, WARP)), MEL_BANDS - 1)
            amplitudes = amplitudes @ (np.maximum(1 - np.abs(_BANDS[:, None] - places), 0) * colour)
        else:
            amplitudes *= colour
        return amplitudes, self._stock.sounding[row, frames[FRAMES_PER_HOP // 2 :: FRAMES_PER_HOP] // FRAMES_PER_HOP]

    def _add(self, power: Floats, amplitudes: Floats, rng: Generator) -> None:
        start = rng.integers(len(self._interference) - len(power))
        crossed = np.sqrt(power)
        crossed *= self._interference[start : start + len(power)]
        crossed += amplitudes
        crossed *= amplitudes
        power += crossed

    def _broadcast(self, power: Floats, rng: Generator) -> Floats:
        station = draw_station(rng)
        if station.squeeze_db:
            controls = np.repeat(power @ _UNEMPHASIS, _CONTROLS_PER_FRAME)
            power *= effects.squeeze(controls, rng, station.squeeze_db)[::_CONTROLS_PER_FRAME, None] ** 2
        if station.line_gain:
            line = self._play(self._draw("line", rng), len(power) // FRAMES_PER_HOP, rng)[0]
            self._add(power, line * (station.line_gain * self._level(power) / gain(STORED_DB)), rng)
        response_db = np.interp(_BAND_HZ, CURVE_HZ, station.response_db).astype(np.float32)
        power *= 10 ** (response_db / 10)
        power += power @ self._leak * (rng.standard_gamma(LEAK_SHAPE, (len(power), 1), np.float32) / LEAK_SHAPE)
        power *= (gain(station.level_db) / self._level(power)) ** 2
        return power

    def _level(self, power: Floats) -> np.float32:
        """About the RMS of the sound."""
        return np.float32(np.sqrt((power @ _UNEMPHASIS).mean() / self._unit_power) + 1e-9)


def _window_leak() -> Floats:
    """How much of each band's power a frame's window spreads into far bands. It is all that a filter leaves there."""
    seconds = np.arange(20 * HOP_SAMPLES) / SAMPLE_RATE
    tones = (np.sin(2 * np.pi * hz * seconds).astype(np.float32) * 100 for hz in _BAND_HZ)
    spread = np.array([np.exp(log_bands(tone)[FRAMES_PER_HOP:]).mean(axis=0) for tone in tones])
    far = np.abs(_BANDS[:, None] - _BANDS) > 3
    return np.asarray(spread * far / spread.sum(axis=1, keepdims=True), np.float32)
