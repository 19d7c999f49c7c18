"""A mel spectrogram of any length in fixed memory: whenever the picture is full, its columns merge in pairs."""

from collections.abc import Iterable, Iterator

import numpy as np

from streamseg.features.frames import FRAME_STATE, POWER_FLOOR, mel_filters, power_spectra
from streamseg.features.stage import new_state
from streamseg.grid import DELAY_HOPS, FRAME_STEP_SAMPLES, HOP_SAMPLES, SAMPLE_RATE, Audio, Block, Floats

BANDS = 128
MAX_COLUMNS = 4096


class Spectrogram:
    def __init__(self, start_s: float, end_s: float) -> None:
        self.start_s, self._limit_s = start_s, end_s
        self.filters = mel_filters(BANDS)
        self._state = new_state(FRAME_STATE, 1)
        self._power, self._frames = np.zeros((MAX_COLUMNS, BANDS)), np.zeros(MAX_COLUMNS)
        self._column_s = FRAME_STEP_SAMPLES / SAMPLE_RATE
        self._position_samples = 0

    @property
    def end_s(self) -> float:
        return min(self._limit_s, self._position_samples / SAMPLE_RATE)

    def watch(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """Pass blocks on, until the labels up to the end of the picture are final."""
        for block in blocks:
            first = self._position_samples
            self._position_samples += len(block.samples) if isinstance(block, Audio) else block.sample_count
            while self.end_s - self.start_s >= MAX_COLUMNS * self._column_s:
                self._halve()
            if isinstance(block, Audio) and len(block.samples) and self.end_s > self.start_s:
                self._add(block.samples, first)
            yield block
            if self._position_samples > self._limit_s * SAMPLE_RATE + DELAY_HOPS * HOP_SAMPLES:
                return

    def picture(self) -> tuple[Floats, float]:
        """Decibels as `(bands, columns)`, NaN where audio is missing, and the time at which the last column ends."""
        columns = int(np.ceil((self.end_s - self.start_s) / self._column_s))
        frames = np.where(self._frames, self._frames, np.nan)[:columns]
        decibels = 10 * np.log10(self._power[:columns].T / frames + POWER_FLOOR)
        return decibels.astype(np.float32), self.start_s + columns * self._column_s

    def _add(self, samples: Floats, first_sample: int) -> None:
        samples = np.pad(samples, (0, -len(samples) % FRAME_STEP_SAMPLES))
        power = power_spectra(samples[None], self._state)[0] @ self.filters
        # One sample into each frame's newer half, so that no time lies on the edge of a column.
        times_s = (first_sample + 1 + FRAME_STEP_SAMPLES * np.arange(len(power))) / SAMPLE_RATE
        inside = (times_s >= self.start_s) & (times_s <= self.end_s)
        columns = ((times_s[inside] - self.start_s) // self._column_s).astype(int)
        columns, firsts, counts = np.unique(columns, return_index=True, return_counts=True)
        self._power[columns] += np.add.reduceat(power[inside], firsts)
        self._frames[columns] += counts

    def _halve(self) -> None:
        for sums in (self._power, self._frames):
            sums[: MAX_COLUMNS // 2] = sums[::2] + sums[1::2]
            sums[MAX_COLUMNS // 2 :] = 0
        self._column_s *= 2
