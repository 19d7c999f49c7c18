import numpy as np
import pytest
from scipy import fft, signal

from streamseg.features.classic import MEL_BANDS, MFCCS, NAMES, VARIANCE_FLOOR, ClassicFeatures, frame_measures
from streamseg.features.frames import mel_filters, power_spectra
from streamseg.features.stage import new_state
from tests.support import extract, stem

SECONDS = np.arange(32_000) / 16_000
PERIODICITY, FLUX, CENTROID, SPREAD, ROLL_OFF = range(MFCCS, MFCCS + 5)


def measures(samples):
    state = new_state(ClassicFeatures.state_shapes, 1)
    return frame_measures(power_spectra(np.float32(samples)[None], state), state)[0, 8:].mean(axis=0)


def test_the_cepstral_features_equal_a_frame_by_frame_computation_with_scipy():
    samples = stem("speech")[:32_000]
    emphasised = signal.lfilter([1, -0.97], 1, samples)
    hop = 12
    ends = [(hop + 1) * 1600 - 400 * back for back in range(8, -1, -1)]
    frames = [emphasised[end - 800 : end] * signal.windows.hamming(800) for end in ends]
    bands = np.log([np.abs(np.fft.rfft(frame)) ** 2 @ mel_filters(MEL_BANDS) + 1e-8 for frame in frames])
    mfccs = fft.dct(bands, norm="ortho")[:, :MFCCS]
    accelerations = mfccs[2:] - 2 * mfccs[1:-1] + mfccs[:-2]
    found = np.exp(extract(ClassicFeatures(), samples[None])[0, hop]) - VARIANCE_FLOOR
    assert len(found) == len(NAMES) == 20
    assert found[:MFCCS] == pytest.approx(mfccs[2:].var(axis=0), rel=1e-2)
    assert found[NAMES.index("vmfbe")] == pytest.approx(bands[2:].var(axis=0).mean(), rel=1e-2)
    assert found[NAMES.index("vamfcc")] == pytest.approx(accelerations.var(axis=0).mean(), rel=1e-2)


def test_a_tone_has_its_own_frequency_as_centroid_and_roll_off_and_neither_spread_nor_flux():
    found = measures(np.sin(2 * np.pi * 2000 * SECONDS))
    assert found[[CENTROID, ROLL_OFF, SPREAD, FLUX]] == pytest.approx([2, 2, 0, 0], abs=0.03)


def test_a_flat_spectrum_has_the_moments_of_a_uniform_distribution():
    flat_after_emphasis = signal.lfilter([1], [1, -0.97], np.random.default_rng(0).normal(0, 0.01, len(SECONDS)))
    assert measures(flat_after_emphasis)[[CENTROID, SPREAD, ROLL_OFF]] == pytest.approx([4, 8 / 12**0.5, 6.8], abs=0.1)


def test_pulses_are_periodic_in_every_band_and_noise_is_not():
    assert measures(np.arange(len(SECONDS)) % 50 == 0)[PERIODICITY] > 0.95
    assert measures(np.random.default_rng(0).normal(0, 0.1, len(SECONDS)))[PERIODICITY] < 0.45


def test_mel_filters_peak_evenly_on_the_mel_scale():
    peaks_mel = 2595 * np.log10(1 + mel_filters(MEL_BANDS).argmax(axis=0) * 20 / 700)
    assert peaks_mel == pytest.approx(np.arange(1, MEL_BANDS + 1) * 2840 / (MEL_BANDS + 1), abs=15)
