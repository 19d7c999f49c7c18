import numpy as np
import pytest

from streamseg import api
from streamseg.features.texture import TextureFeatures
from streamseg.grid import Audio, Missing, hop_power
from tests.support import CLIP, extract, stem


@pytest.mark.parametrize("length", [100, 1600, 409_600, 500_001])
def test_vectors_read_in_blocks_are_those_of_the_whole_file_with_zeros_for_gaps(monkeypatch, length):
    samples = stem("clip")[16_000 : 16_000 + length].copy()
    first, last = length // 3, length // 2
    samples[first:last] = 0
    blocks = [Audio.from_mono(samples[:first]), Missing(last - first, "decode_error"), Audio.from_mono(samples[last:])]
    monkeypatch.setattr(api, "read_file", lambda path: iter(blocks))
    vectors, audible = api.read_vectors(CLIP, TextureFeatures())
    np.testing.assert_allclose(vectors, extract(TextureFeatures(), samples[None])[0], atol=2e-3)
    assert audible.tolist() == (hop_power(np.pad(samples, (0, -length % 1600))) >= 1e-6).tolist()
