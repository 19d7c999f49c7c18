import numpy as np
import pytest
from scipy.signal import resample_poly

import streamseg
from tests.support import CLIP, agreement, stem


@pytest.fixture(scope="module")
def from_file():
    return streamseg.segment(CLIP)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
def test_an_array_gives_the_timeline_of_its_file(from_file, dtype):
    samples = (stem("clip") * (32767 if dtype is np.int16 else 1)).astype(dtype)
    assert agreement(streamseg.segment(samples, sample_rate=16_000), from_file) > 0.99


def test_pushed_stereo_at_another_rate_gives_the_same_timeline(from_file):
    mono = resample_poly(stem("clip"), 3, 1)
    segmenter = streamseg.Segmenter(sample_rate=48_000)
    assert segmenter.label is None
    spans = [span for block in np.array_split(np.column_stack((mono, mono)), 777) for span in segmenter.push(block)]
    assert segmenter.label == from_file[-1].label
    spans += segmenter.finish()
    assert agreement(spans, from_file) > 0.99
    assert spans[-1].end == from_file[-1].end == 50


def test_the_caller_may_reuse_its_buffer(from_file):
    segmenter, buffer, spans = streamseg.Segmenter(), np.zeros(1000, np.float32), []
    for block in stem("clip").reshape(-1, 1000):
        buffer[:] = block
        spans += segmenter.push(buffer)
    assert agreement(spans + segmenter.finish(), from_file) > 0.99


def test_no_audio_gives_no_spans():
    assert streamseg.segment(np.zeros(0), sample_rate=16_000) == []


@pytest.mark.parametrize(
    ("audio", "options", "cause"),
    [
        (np.zeros(100), {}, "sample_rate"),
        (np.zeros((2, 16_000)), {"sample_rate": 16_000}, r"\(samples, channels\)"),
        (np.zeros(100), {"sample_rate": 16}, "16 Hz"),
        ("absent.wav", {}, "absent.wav"),
        (CLIP, {"model": "bdasvn"}, "bdasvm-classic"),
    ],
)
def test_mistakes_are_named(audio, options, cause):
    with pytest.raises(streamseg.StreamsegError, match=cause):
        streamseg.segment(audio, **options)


def test_a_finished_segmenter_takes_no_more():
    segmenter = streamseg.Segmenter()
    segmenter.finish()
    with pytest.raises(streamseg.StreamsegError, match="finished"):
        segmenter.push(np.zeros(16_000))


def test_dir_lists_the_public_names():
    assert set(dir(streamseg)) == {*streamseg.__all__, "ApeEmbedding"}
    assert all(getattr(streamseg, name) for name in dir(streamseg))
