"""The APE paper's front end for scenes: 20 MFCCs with their deltas and accelerations."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from streamseg.features.frames import FRAME_STATE, LogBands, cepstral_basis, mel_filters, power_spectra
from streamseg.features.stage import Arrays, Shapes, State, with_history
from streamseg.grid import FRAMES_PER_HOP, Floats

MEL_BANDS = 40
MFCCS = 20

log_bands = LogBands(mel_filters(MEL_BANDS, 20, 7600))
BASIS = cepstral_basis(MEL_BANDS, MFCCS)
_SLOPE = np.arange(-2, 3) / 10  # The least-squares line through five frames.
_TAPS = np.stack((np.arange(9) == 4, np.pad(_SLOPE, 2), np.convolve(_SLOPE, _SLOPE)), axis=1).astype(np.float32)
_STATE: Shapes = {**FRAME_STATE, "mfccs": (len(_TAPS) - 1, MFCCS)}


class MfccFeatures:
    """A hop's four frames end to end. Each has a value, a delta and an acceleration for each MFCC in turn."""

    kind = "mfcc"
    frames = FRAMES_PER_HOP
    width = frames * 3 * MFCCS
    lookahead_hops = 1
    state_shapes = _STATE

    def __call__(self, samples: Floats, state: State) -> Floats:
        mfccs = with_history(log_bands(power_spectra(samples, state)) @ BASIS, state, "mfccs")
        return (sliding_window_view(mfccs, len(_TAPS), axis=1) @ _TAPS).reshape(len(samples), -1, self.width)

    def arrays(self) -> Arrays:
        return {}
