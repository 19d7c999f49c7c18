"""Finds audio that repeats one buffer over and over, as a hung playout system or sound driver does.

Only the sign of the wave's slope is kept: it ignores level and bass, and a codec seldom flips it. Now and then the
newest sound is looked for in the seconds before it, and a lag at which it is found is followed from hop to hop.
Sequenced music can repeat as closely as a stuck buffer does through a codec, but not as steadily: a codec spoils every
round alike, while music changes more in some bars than in others.
"""

import math
import random

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from streamseg.grid import HOP_SAMPLES, HOPS_PER_S, SAMPLE_RATE, Bools, Floats, to_power

MAX_PERIOD_HOPS = 6 * HOPS_PER_S
MIN_PERIOD_SAMPLES = 16
MIN_LAG_SAMPLES = SAMPLE_RATE
"""A short buffer is followed at a multiple of its length, since a held note also repeats over a short time."""
SEARCH_EVERY_S = 20.0
"""The search is nearly all of the cost. While a lag fits, none is needed, and each push is judged at once."""
MIN_AGREEMENT = 0.75
"""The share of a hop's signs that must repeat. Unrelated sounds agree on half."""
MIN_POWER = to_power(-45)
"""Quieter hops say nothing either way: a codec does not repeat them, and a faint hum does."""
STEADY_S = 4.0
MAX_UNSTEADINESS = 0.025
"""The most by which the mean agreement may differ between two rounds of whole periods, each `STEADY_S` or longer."""
_SLOPE_SAMPLES = 4
_MOSTLY = 0.6
_CANDIDATES = 6
_FFT_SAMPLES = 8192
_FFT_STEP = _FFT_SAMPLES - HOP_SAMPLES


class StuckDetector:
    """For one unbroken stretch of a source's audio."""

    def __init__(self, trip_s: float) -> None:
        """It searches often enough to find a repetition that lasts `trip_s`."""
        self._search_hops = math.ceil(min(SEARCH_EVERY_S, trip_s / 3) * HOPS_PER_S)
        self.period_s = 0.0
        """That of the latest repetition."""
        self._lag = 0
        """The one that is being followed, if any."""
        self._signs: list[NDArray[np.uint8]] = []
        self._heard: list[bool] = []
        """For each hop that has not been judged."""
        self._search_after = random.randint(1, self._search_hops)  # Sources that start together search in turn.
        self._shares = np.zeros(0)
        """The agreement of the last hops at `_lag`."""

    def push(self, samples: Floats, power: Floats) -> list[bool | None]:
        """Take whole hops. Return nothing yet, or for each hop since the last answer whether it repeats."""
        self._signs.append(np.packbits(samples > np.append(samples[:_SLOPE_SAMPLES], samples[:-_SLOPE_SAMPLES])))
        self._heard += (power >= MIN_POWER).tolist()
        return self.flush() if self._lag or len(self._heard) >= self._search_after else []

    def flush(self) -> list[bool | None]:
        heard, self._heard, self._search_after = np.array(self._heard, bool), [], self._search_hops
        if not len(heard):
            return []
        packed = np.concatenate(self._signs)
        self._signs = [packed[-(MAX_PERIOD_HOPS + 1) * HOP_SAMPLES // 8 :].copy()]
        if not heard.any():
            return [None] * len(heard)
        signs = np.unpackbits(packed).view(bool)
        was_following = bool(self._lag)
        repeats = self._follow(signs, heard) if was_following else self._search(signs, heard)
        has_past = np.arange(-len(heard), 0) + len(signs) // HOP_SAMPLES >= MAX_PERIOD_HOPS
        known = heard & (repeats | has_past)
        if self._lag and (found := np.flatnonzero(heard & repeats)).size:  # The pauses of a buffer are stuck too.
            inside = slice(0 if was_following else found[0], found[-1])
            repeats[inside] |= ~heard[inside]
            known[inside] |= ~heard[inside]
        return [each if sure else None for each, sure in zip(repeats.tolist(), known.tolist(), strict=True)]

    def _search(self, signs: Bools, heard: Bools) -> Bools:
        hops = len(heard) - int(heard[::-1].argmax())
        if not (found := _find_lag(signs[: len(signs) - (len(heard) - hops) * HOP_SAMPLES], heard[:hops])):
            return np.zeros(len(heard), bool)
        lag, period = found
        repeats = _agreement(signs, lag, len(heard)) >= MIN_AGREEMENT
        early = _agreement(signs, period, len(heard)) >= MIN_AGREEMENT
        shift = lag // HOP_SAMPLES  # The repetition began a whole lag before it shows at that lag.
        repeats |= early & (np.convolve(repeats, np.ones(shift + 1))[shift:] > 0)
        if repeats[heard][-HOPS_PER_S:].mean() >= _MOSTLY:
            self._lag, self._shares, self.period_s = lag, np.zeros(0), period / SAMPLE_RATE
        return repeats

    def _follow(self, signs: Bools, heard: Bools) -> Bools:
        shares = _agreement(signs, self._lag, len(heard))
        repeats = shares >= MIN_AGREEMENT
        if repeats[heard].mean() < _MOSTLY:
            self._lag = 0
            return repeats
        round_hops = round(math.ceil(STEADY_S * SAMPLE_RATE / self._lag) * self._lag / HOP_SAMPLES)
        self._shares = np.append(self._shares, np.where(heard, shares, np.nan))[-2 * round_hops :]
        if len(self._shares) == 2 * round_hops and repeats[heard][-1]:
            rounds = np.ma.masked_invalid(self._shares.reshape(2, -1)).mean(axis=1)
            if abs(rounds[0] - rounds[1]) > MAX_UNSTEADINESS:
                return np.zeros(len(heard), bool)
        return repeats


def _agreement(signs: Bools, lag: int, hops: int) -> NDArray[np.float64]:
    """For each of the last hops, the share of its signs that equal those `lag` samples earlier."""
    shares = np.zeros(hops)
    if (count := min(hops, (len(signs) - lag) // HOP_SAMPLES) * HOP_SAMPLES) > 0:
        same = np.packbits(signs[-count:] == signs[-count - lag : -lag]).view(np.uint64)
        shares[-count // HOP_SAMPLES :] = np.bitwise_count(same).reshape(-1, HOP_SAMPLES // 64).sum(1) / HOP_SAMPLES
    return shares


def _find_lag(signs: Bools, heard: Bools) -> tuple[int, int] | None:
    """Of the lags at which the last hop occurred before: the long one that fits best, and the shortest that fits."""
    scores = _match(signs[-(MAX_PERIOD_HOPS + 1) * HOP_SAMPLES :])
    if len(scores) <= MIN_LAG_SAMPLES or (best := scores[MIN_LAG_SAMPLES:].max()) < 2 * MIN_AGREEMENT - 1:
        return None
    found = np.flatnonzero(scores[MIN_PERIOD_SAMPLES:-1] >= 0.7 * best) + MIN_PERIOD_SAMPLES
    peaks = found[(scores[found] > scores[found - 1]) & (scores[found] >= scores[found + 1])]
    long, heard = peaks[peaks >= MIN_LAG_SAMPLES], heard[-4 * HOPS_PER_S :]
    if not len(long) or is_tone(signs[-HOP_SAMPLES:]):
        return None

    def fit(lag: int) -> float:
        return float(np.maximum(_agreement(signs, lag, len(heard))[heard] - 0.6, 0).sum())

    strongest = long[np.argsort(-scores[long], kind="stable")[:_CANDIDATES]]
    best_fit, lag = max((fit(lag), lag) for lag in {int(long[0]), *strongest.tolist()})
    periods = peaks[scores[peaks] >= 0.9 * scores[lag]][:_CANDIDATES].tolist()
    return lag, next((period for period in periods if fit(period) >= 0.9 * best_fit), lag)


def _match(signs: Bools) -> Floats:
    """For each lag from 0, the correlation of the last hop with the stretch that lies so many samples before it."""
    wave = np.zeros(len(signs) + _FFT_SAMPLES, np.float32)
    wave[: len(signs)] = signs[::-1]
    wave[: len(signs)] -= 0.5
    frames = np.lib.stride_tricks.sliding_window_view(wave, _FFT_SAMPLES)[: len(signs) - HOP_SAMPLES + 1 : _FFT_STEP]
    probe = fft.rfft(wave[:HOP_SAMPLES] * np.float32(4 / HOP_SAMPLES), _FFT_SAMPLES).conj()
    scores: Floats = fft.irfft(fft.rfft(frames) * probe, overwrite_x=True)[:, :_FFT_STEP].reshape(-1)
    return scores


def is_tone(signs: Bools) -> bool:
    """A line-up tone repeats too, but no buffer is stuck. Its waves are all of one length."""
    waves = np.diff(np.flatnonzero(signs[1:] > signs[:-1]))[_SLOPE_SAMPLES // 2 :]
    return len(waves) < 2 or bool(np.ptp(waves) <= 2 + 0.05 * waves.mean())
