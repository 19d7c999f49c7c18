import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.fft import dct
from scipy.signal import get_window, savgol_filter
from scipy.spatial.distance import pdist

from streamseg.features import mfcc
from streamseg.features.superframes import SuperFrames
from streamseg.features.texture import TextureFeatures
from tests.support import extract, stem

FRONT_ENDS = [mfcc.MfccFeatures(), SuperFrames(), TextureFeatures()]


@pytest.mark.parametrize("features", FRONT_ENDS, ids=lambda features: features.kind)
@given(block_hops=st.integers(1, 12))
def test_chunking_and_batching_change_nothing(features, block_hops):
    clips = np.stack([stem(name)[16_000:48_000] for name in ("speech", "music")])
    clips[0, 8000:20_000] = 0
    alone = np.concatenate([extract(features, clip[None]) for clip in clips])
    assert alone.shape == (2, 20, features.width)
    np.testing.assert_allclose(extract(features, clips, block_hops=block_hops), alone, atol=2e-3)


def test_mfccs_and_their_slopes_match_scipy():
    samples = stem("speech")[16_000:48_000]
    emphasised = np.pad(samples - 0.97 * np.append(0, samples[:-1]), (400, 0))
    frames = np.stack([emphasised[at : at + 800] for at in range(0, len(samples), 400)]) * np.hamming(800)
    cepstra = dct(np.log(np.abs(np.fft.rfft(frames)) ** 2 @ mfcc.log_bands.filters + 1e-8), norm="ortho")[:, :20]
    deltas = savgol_filter(cepstra, 5, 1, deriv=1, axis=0)
    expected = np.dstack((cepstra, deltas, savgol_filter(deltas, 5, 1, deriv=1, axis=0)))
    found = extract(mfcc.MfccFeatures(), samples[None]).reshape(-1, 20, 3)
    np.testing.assert_allclose(found[4:-4], expected[4:-4], atol=0.01)


def test_super_frames_keep_the_distances_between_joined_spectra():
    samples = stem("speech")[16_000:48_000]
    padded = np.pad(samples, (160, 0))
    frames = np.stack([padded[at : at + 320] for at in range(0, len(samples), 160)]) * get_window("hamming", 320, False)
    joined = np.log(np.abs(np.fft.rfft(frames, 512)) + 1e-3).reshape(-1, 5 * 257)
    compressed = extract(SuperFrames(), samples[None]).reshape(-1, 500)
    np.testing.assert_allclose(pdist(compressed), pdist(joined), rtol=0.15)


def test_texture_hears_fluctuation_but_not_padding():
    steady = np.random.default_rng(0).normal(0, 0.05, 32_000).astype(np.float32)
    pulsing = steady * (1 + 0.9 * np.sin(np.arange(32_000, dtype=np.float32) / 600))
    level_spread = 28 + 8  # After the means, and the spreads of the shapes: the log variance of the first MFCC.
    spreads = extract(TextureFeatures(), np.stack((steady, pulsing)))[..., level_spread]
    assert spreads[0, 5:].max() + 4 < spreads[1, 5:].min()  # The last hops reach into the zeros after the clip.
