"""The APE paper's front end for birds: compressed super-frames.

Five neighbouring magnitude spectra, of 20 ms frames every 10 ms, are joined and projected by a fixed random matrix.
The super-frames adjoin, so each hop has two.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft

from streamseg.features.stage import Arrays, Shapes, State, with_history
from streamseg.grid import HOP_SAMPLES, SAMPLE_RATE, Floats

STEP_SAMPLES = SAMPLE_RATE // 100
FFT_SAMPLES = 512
NEIGHBOURS = 5
COMPRESSED_WIDTH = 500
MAGNITUDE_FLOOR = np.float32(1e-3)

_JOINED_WIDTH = NEIGHBOURS * (FFT_SAMPLES // 2 + 1)
_WINDOW = np.hamming(2 * STEP_SAMPLES).astype(np.float32)
_STATE: Shapes = {"short_frames": (STEP_SAMPLES,)}


class SuperFrames:
    kind = "csf"
    frames = HOP_SAMPLES // (NEIGHBOURS * STEP_SAMPLES)
    lookahead_hops = 0
    state_shapes = _STATE

    def __init__(self, projection: Floats | None = None) -> None:
        """A model stores its `projection`, since numpy's generators may change."""
        if projection is None:
            gaussian = np.random.default_rng(0).standard_normal((_JOINED_WIDTH, COMPRESSED_WIDTH))
            projection = np.asarray(gaussian / np.sqrt(COMPRESSED_WIDTH), np.float32)
        self._projection = projection
        self.width = self.frames * projection.shape[1]

    def __call__(self, samples: Floats, state: State) -> Floats:
        joined = with_history(samples, state, "short_frames")
        frames = sliding_window_view(joined, len(_WINDOW), axis=1)[:, ::STEP_SAMPLES] * _WINDOW
        spectra = np.log(np.abs(rfft(frames, FFT_SAMPLES)) + MAGNITUDE_FLOOR)
        compressed: Floats = spectra.reshape(-1, _JOINED_WIDTH) @ self._projection
        return compressed.reshape(len(samples), -1, self.width)

    def arrays(self) -> Arrays:
        return {"projection": self._projection}
