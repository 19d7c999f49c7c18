import tracemalloc
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamseg
from streamseg.errors import UsageError
from streamseg.grid import SAMPLE_RATE
from tests.support import CLIP, stem

model = cache(streamseg.load_model)


@cache
def at_48_khz():
    """In stereo, with two seconds of damage."""
    samples = np.repeat(stem("clip"), 3)[:, None] * np.float32([1, 0.5])
    samples[20 * 48_000 : 22 * 48_000] = np.nan
    return samples


@cache
def pushed(*cuts):
    selector = streamseg.Selector(sample_rate=48_000, max_length_s=6, model=model("bdasvm"))
    return [clip for part in np.split(at_48_khz(), cuts) for clip in selector.push(part)] + selector.finish()


@settings(max_examples=8)
@given(st.lists(st.integers(0, 50 * 48_000), max_size=40))
def test_any_chunking_gives_the_same_clips(cuts):
    clips = pushed(*sorted(cuts))
    assert clips == pushed()
    for clip, whole in zip(clips, pushed(), strict=True):
        np.testing.assert_allclose(clip.samples, whole.samples, atol=1e-5)


def test_they_are_the_clips_of_select_and_avoid_damage():
    assert pushed() == streamseg.select(at_48_khz(), sample_rate=48_000, max_length_s=6) != []
    assert all(clip.end <= 20.1 or clip.start >= 21.9 for clip in pushed())
    assert all(one.end <= other.start for one, other in pairwise(pushed()))


def test_a_clip_comes_with_its_samples_within_the_stated_delay():
    samples = np.concatenate((stem("speech")[: 5 * SAMPLE_RATE], np.zeros(10 * SAMPLE_RATE, np.float32)))
    selector = streamseg.Selector()
    ((tenths, clip),) = [(n, c) for n, part in enumerate(np.split(samples, 150), 1) for c in selector.push(part)]
    assert tenths / 10 - clip.end <= 3.2
    np.testing.assert_allclose(clip.samples, samples[clip.start_sample : clip.end_sample], atol=1e-3)
    assert selector.finish() == []
    with pytest.raises(UsageError, match="has finished"):
        selector.push(samples)


@pytest.mark.parametrize("name", ["speech", "music"])
def test_memory_does_not_grow(name):
    selector, held = streamseg.Selector(max_length_s=10), []
    tracemalloc.start()
    for _ in range(6):
        selector.push(stem(name))
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[-1] < held[1] + stem(name).nbytes


def test_files_and_arrays_give_the_spans_of_segment():
    spans = [(span.start, span.end) for span in streamseg.segment(CLIP) if span.label == "music"]
    for audio in CLIP, stem("clip"):
        clips = streamseg.select(audio, "music", pad_s=0, min_gap_s=0, sample_rate=SAMPLE_RATE)
        assert [(clip.start, clip.end) for clip in clips] == spans != []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"labels": "speach"}, "no label speach"),
        ({"pad_s": -1}, "padding"),
        ({"max_length_s": np.nan}, "maximum"),
        ({"min_length_s": 9, "max_length_s": 8}, "minimum length"),
    ],
)
def test_wrong_options_are_refused(options, cause):
    with pytest.raises(UsageError, match=cause):
        streamseg.Selector(**options)
