"""The paper's frames, which all feature sets share: pre-emphasis, 50 ms Hamming windows, one every 25 ms."""

import numpy as np
from scipy.fft import rfft

from streamseg.features.stage import Shapes, State, with_history
from streamseg.grid import FRAME_SAMPLES, FRAME_STEP_SAMPLES, SAMPLE_RATE, Floats

PRE_EMPHASIS = np.float32(0.97)
BIN_HZ = np.fft.rfftfreq(FRAME_SAMPLES, 1 / SAMPLE_RATE).astype(np.float32)
FRAME_STATE: Shapes = {"frames": (FRAME_SAMPLES - FRAME_STEP_SAMPLES + 1,)}
POWER_FLOOR = np.float32(1e-8)
"""Keeps logs finite. It lies near the rounding noise of 16-bit audio, so that dither changes little."""

_GROUP_BANDS = 16
_WINDOW_HALVES = np.hamming(FRAME_SAMPLES).astype(np.float32).reshape(2, FRAME_STEP_SAMPLES)


def power_spectra(samples: Floats, state: State) -> Floats:
    """`(streams, frames, bins)`, with one frame ending at each 25 ms of `samples`."""
    joined = with_history(samples, state, "frames")
    emphasised = joined[:, :-1] * -PRE_EMPHASIS
    emphasised += joined[:, 1:]
    halves = emphasised.reshape(len(samples), -1, FRAME_STEP_SAMPLES)
    frames = np.empty((len(samples), halves.shape[1] - 1, FRAME_SAMPLES), np.float32)
    np.multiply(halves[:, :-1], _WINDOW_HALVES[0], out=frames[..., :FRAME_STEP_SAMPLES])
    np.multiply(halves[:, 1:], _WINDOW_HALVES[1], out=frames[..., FRAME_STEP_SAMPLES:])
    power: Floats = np.abs(rfft(frames))
    power *= power
    return power


def mel_filters(bands: int, low_hz: float = 0.0, high_hz: float = SAMPLE_RATE / 2) -> Floats:
    """Triangles of height 1, evenly spaced on HTK's mel scale: `(bins, bands)`."""
    low, high = np.log1p(np.array([low_hz, high_hz]) / 700)
    edges_hz = 700 * np.expm1(np.linspace(low, high, bands + 2))
    triangles = [np.interp(BIN_HZ, edges_hz[band : band + 3], (0, 1, 0)) for band in range(bands)]
    return np.stack(triangles, axis=1).astype(np.float32)


class LogBands:
    """The natural log of each mel filter's energy: `(streams, frames, bins)` to `(streams, frames, bands)`."""

    def __init__(self, filters: Floats) -> None:
        self.filters = filters
        # Most weights are zero, so each group of neighbouring filters gets only the bins that it covers.
        self._groups = []
        for group in (slice(at, at + _GROUP_BANDS) for at in range(0, filters.shape[1], _GROUP_BANDS)):
            first, last = np.flatnonzero(filters[:, group].any(axis=1))[[0, -1]]
            self._groups.append((slice(first, last + 1), group, filters[first : last + 1, group].copy()))

    def __call__(self, power: Floats) -> Floats:
        rows = power.reshape(-1, power.shape[-1])
        energy = np.empty((len(rows), self.filters.shape[1]), np.float32)
        for bins, group, weights in self._groups:
            np.matmul(rows[:, bins], weights, out=energy[:, group])
        energy += POWER_FLOOR
        np.log(energy, out=energy)
        return energy.reshape(*power.shape[:-1], -1)


def cepstral_basis(bands: int, coefficients: int) -> Floats:
    """The orthonormal DCT-II that turns log mel energies into MFCCs: `(bands, coefficients)`."""
    basis = np.cos(np.pi / bands * np.outer(np.arange(bands) + 0.5, np.arange(coefficients)))
    return np.asarray(basis / np.linalg.norm(basis, axis=0), np.float32)
