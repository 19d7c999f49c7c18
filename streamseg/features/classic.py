"""The 20 features of the BDASVM paper: how much each frame measure varies within a 200 ms segment."""

from itertools import pairwise

import numpy as np

from streamseg.features.frames import (
    BIN_HZ,
    FRAME_STATE,
    POWER_FLOOR,
    LogBands,
    cepstral_basis,
    mel_filters,
    power_spectra,
)
from streamseg.features.stage import Arrays, Shapes, State, with_history
from streamseg.grid import FRAMES_PER_HOP, FRAMES_PER_SEGMENT, SAMPLE_RATE, Floats

MEL_BANDS = 26
MFCCS = 13
ROLL_OFF_SHARE = 0.85
PERIODICITY_EDGES_HZ = (500, 1000, 2000, 3000, 4000)
PITCH_LAGS = np.arange(SAMPLE_RATE // 500, SAMPLE_RATE // 50)
NAMES = (
    *(f"mfcc{index}" for index in range(MFCCS)),
    *("periodicity", "flux", "centroid", "spread", "roll_off", "vmfbe", "vamfcc"),
)
VARIANCE_FLOOR = np.float32(1e-6)

_log_bands = LogBands(mel_filters(MEL_BANDS))
_BASIS = cepstral_basis(MEL_BANDS, MFCCS)
_KHZ = BIN_HZ / np.float32(1000)
_BANDS = [slice(*np.searchsorted(BIN_HZ, edges)) for edges in pairwise(PERIODICITY_EDGES_HZ)]
_COSINES = np.cos(2 * np.pi / SAMPLE_RATE * np.outer(BIN_HZ, PITCH_LAGS)).astype(np.float32)
_DIRECT = MFCCS + 5
_STATE: Shapes = {
    **FRAME_STATE,
    "flux": (1, len(BIN_HZ)),
    "acceleration": (2, MFCCS),
    "segments": (FRAMES_PER_SEGMENT - FRAMES_PER_HOP, _DIRECT + MEL_BANDS + MFCCS),
}


class ClassicFeatures:
    """The log of the variances listed in `NAMES`, for the segment that ends with each hop."""

    kind = "classic"
    width = len(NAMES)
    lookahead_hops = 0
    state_shapes = _STATE

    def __call__(self, samples: Floats, state: State) -> Floats:
        measures = with_history(frame_measures(power_spectra(samples, state), state), state, "segments")
        last = measures.shape[1] - FRAMES_PER_SEGMENT + 1
        segments = np.stack([measures[:, at : at + last : FRAMES_PER_HOP] for at in range(FRAMES_PER_SEGMENT)])
        direct, bands, accelerations = np.split(segments.var(axis=0), (_DIRECT, _DIRECT + MEL_BANDS), axis=-1)
        variances = np.dstack((direct, bands.mean(axis=-1), accelerations.mean(axis=-1)))
        return np.asarray(np.log(variances + VARIANCE_FLOOR), np.float32)

    def arrays(self) -> Arrays:
        return {}


def frame_measures(power: Floats, state: State) -> Floats:
    """Per frame: MFCCs, periodicity, flux, centroid, spread, roll-off (kHz), log mel energies, MFCC accelerations."""
    bands = _log_bands(power)
    mfccs = bands @ _BASIS
    accelerations = np.diff(with_history(mfccs, state, "acceleration"), n=2, axis=1)
    share = power / (power.sum(axis=-1, keepdims=True) + POWER_FLOOR)
    change = np.diff(with_history(np.sqrt(share), state, "flux"), axis=1)
    centroid = share @ _KHZ
    spread = np.sqrt(np.maximum(share @ _KHZ**2 - centroid**2, 0))
    roll_off = _KHZ[np.argmax(share.cumsum(axis=-1) >= ROLL_OFF_SHARE, axis=-1)]
    flux = np.vecdot(change, change)
    return np.dstack((mfccs, band_periodicity(power), flux, centroid, spread, roll_off, bands, accelerations))


def band_periodicity(power: Floats) -> Floats:
    """Each band's peak normalised autocorrelation over pitch lags, taken from its spectrum, and averaged."""
    peaks = [
        (power[..., band] @ _COSINES[band]).max(axis=-1) / (power[..., band].sum(axis=-1) + POWER_FLOOR)
        for band in _BANDS
    ]
    return np.asarray(np.mean(peaks, axis=0), np.float32)
