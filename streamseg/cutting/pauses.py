"""Finds the pauses of speech, in which clips should begin and end."""

import numpy as np

from streamseg.grid import FRAME_STEP_SAMPLES, Floats, Ints, to_power

CELL_SAMPLES = FRAME_STEP_SAMPLES
PAUSE_DEPTH = to_power(-25)
"""This far below the speech around it, a pause is as good as any deeper one."""

PAUSE_CELLS = 6
"""A pause is judged over this many cells, which is longer than the hush before a p or a t."""
MARGIN_SAMPLES = PAUSE_CELLS * CELL_SAMPLES
"""How far the audio must be known beyond the range of a search."""
_SETTLING_CELLS = 4


class Pauses:
    """The recent power of one unbroken stretch of audio, every 25 ms. Positions are samples from the run's start."""

    def __init__(self, origin: int) -> None:
        self._first = origin
        self._power: Floats = np.zeros(0, np.float32)

    def add(self, samples: Floats) -> None:
        cells = samples[: len(samples) // CELL_SAMPLES * CELL_SAMPLES].reshape(-1, CELL_SAMPLES)
        sums = cells @ np.ones(CELL_SAMPLES, np.float32)
        variance = np.maximum(np.vecdot(cells, cells) - sums * sums / CELL_SAMPLES, 0)  # A DC offset is no sound.
        self._power = np.concatenate((self._power, variance))

    def forget(self, before: int) -> None:
        count = min(len(self._power), max(0, (before - MARGIN_SAMPLES - self._first) // CELL_SAMPLES))
        self._power, self._first = self._power[count:], self._first + count * CELL_SAMPLES

    def nearest(self, to: int, first: int, last: int, speech: tuple[int, int], least_depth: float) -> int | None:
        """The pause from `first` to `last` that is nearest to `to`, if any is `least_depth` below the `speech`."""
        # Most of the quiet should lie inside the clip.
        positions, power = self._between(first, last, -1 if to > speech[0] else 1)
        level = self._between(*speech)[1].mean()
        if power.min() > least_depth * level:
            return None
        distance = np.where(power <= max(2 * power.min(), PAUSE_DEPTH * level), abs(positions - to), np.inf)
        if distance[at := int(distance.argmin())] < CELL_SAMPLES:
            return to
        # That is the brink of the pause, where a word still fades or has begun.
        begin = max(0, at - _SETTLING_CELLS) if positions[at] < to else at
        return int(positions[begin + power[begin : begin + _SETTLING_CELLS + 1].argmin()])

    def deepest(self, first: int, last: int) -> int:
        """The middle of the last pause that is about as quiet as the quietest, so that clips stay long."""
        positions, power = self._between(first, last)
        quiet = power <= max(2 * power.min(), PAUSE_DEPTH * power.mean())
        end = int(quiet.nonzero()[0][-1])
        start = int((~quiet[:end]).nonzero()[0].max(initial=-1)) + 1
        return int(positions[(start + end) // 2])

    def _between(self, first: int, last: int, shift_cells: int = 0) -> tuple[Ints, Floats]:
        """At least one position in the range, and the power around each. Beyond the audio, its end is repeated."""
        cells = np.arange(-((self._first - first) // CELL_SAMPLES), (last - self._first) // CELL_SAMPLES + 1)
        if not (len(cells) and len(self._power)):
            return np.array([first]), np.ones(1, np.float32)
        around = np.arange(cells[0] - PAUSE_CELLS // 2, cells[-1] + PAUSE_CELLS // 2) + shift_cells
        power = np.convolve(self._power.take(around, mode="clip"), np.ones(PAUSE_CELLS, np.float32), "valid")
        return self._first + cells * CELL_SAMPLES, power
