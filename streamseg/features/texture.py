"""Sound texture: the mean and the spread of frame measures over the 0.9 s around each hop.

Codes are linear in their frame, so they cannot tell how much a sound fluctuates. These vectors say it outright.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from streamseg.features.classic import band_periodicity
from streamseg.features.frames import FRAME_STATE, POWER_FLOOR, LogBands, mel_filters, power_spectra
from streamseg.features.mfcc import BASIS, MEL_BANDS, MFCCS, log_bands
from streamseg.features.stage import Arrays, Shapes, State, with_history
from streamseg.grid import FLOOR_DBFS, FRAME_STEP_SAMPLES, FRAMES_PER_HOP, Floats, to_power

REACH_HOPS = 4
VARYING_MFCCS = 10
FLUX_BANDS = 5
FLATNESS_BANDS = 6
VARIANCE_FLOOR = 1e-2

_WIDE_FILTERS = mel_filters(FLATNESS_BANDS, 20, 7600)
_WIDE_FILTERS /= _WIDE_FILTERS.sum(axis=0)
_wide_log_bands = LogBands(_WIDE_FILTERS)
_SHAPES = FLATNESS_BANDS + 2
_SPREADS = 2 * VARYING_MFCCS + _SHAPES + FLUX_BANDS
_STATE: Shapes = {**FRAME_STATE, "texture": (2 * REACH_HOPS * FRAMES_PER_HOP + 1, 1 + _SHAPES + MEL_BANDS)}


class TextureFeatures:
    """Means of the MFCCs and of the shapes (flatness by band, periodicity, kurtosis). Then logs of the variances of
    the shapes and first MFCCs, and of the mean squared change in those MFCCs and in five bands."""

    kind = "texture"
    width = MFCCS + _SHAPES + _SPREADS
    lookahead_hops = REACH_HOPS
    state_shapes = _STATE

    def __call__(self, samples: Floats, state: State) -> Floats:
        measures = with_history(_frame_measures(samples, state), state, "texture").astype(np.float64)
        sounding, shapes, bands = np.split(measures, (1, 1 + _SHAPES), axis=-1)
        mfccs = bands @ BASIS
        levels = np.dstack((shapes, mfccs))[:, 1:]
        flux = (np.diff(bands, axis=1) ** 2).reshape(*levels.shape[:2], FLUX_BANDS, -1).mean(axis=-1)
        changes = np.dstack((np.diff(mfccs[..., :VARYING_MFCCS], axis=1) ** 2, flux))
        varying = _SHAPES + VARYING_MFCCS
        # Digital silence barely counts, so that padding and the ends of a clip do not pass for fluctuation.
        weights = sounding[:, 1:] * sounding[:, :-1] + 1e-9
        terms = np.dstack((weights, weights * np.dstack((levels, levels[..., :varying] ** 2, changes))))
        by_hop = terms.reshape(len(terms), -1, FRAMES_PER_HOP, terms.shape[-1]).sum(axis=2)
        sums = sliding_window_view(by_hop, 2 * REACH_HOPS + 1, axis=1).sum(axis=-1)
        means, spreads = np.split(sums[..., 1:] / sums[..., :1], [levels.shape[-1]], axis=-1)
        spreads[..., :varying] -= means[..., :varying] ** 2
        return np.dstack((means, np.log(spreads + VARIANCE_FLOOR))).astype(np.float32)

    def arrays(self) -> Arrays:
        return {}


def _frame_measures(samples: Floats, state: State) -> Floats:
    """Per frame: whether it has sound, its shapes, and its log mel energies."""
    slopes = np.diff(samples.reshape(len(samples), -1, FRAME_STEP_SAMPLES)) ** 2
    energy, floor = slopes.mean(axis=-1), np.float32(to_power(FLOOR_DBFS))
    kurtosis = np.log(((slopes / (energy + floor)[..., None]) ** 2).mean(axis=-1) + 1)
    power = power_spectra(samples, state)
    flatness = np.log(power + POWER_FLOOR) @ _WIDE_FILTERS - _wide_log_bands(power)
    return np.dstack((energy > floor, flatness, band_periodicity(power), kurtosis, log_bands(power)))
