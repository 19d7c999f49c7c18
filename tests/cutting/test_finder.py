from itertools import groupby, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamseg.cutting.finder import ClipFinder, ClipRules
from streamseg.grid import DELAY_HOPS, HOP_SAMPLES, SAMPLE_RATE
from streamseg.timeline.stretches import Change
from tests.support import stem

LABELS = {"s": "speech", "b": "speech_music", "m": "music"}


def hiss(seconds, *pauses):
    """It stands for speech, with 0.4 s around each `(time, gain)` turned down."""
    samples = np.random.default_rng(0).normal(0, 0.1, round(seconds * SAMPLE_RATE)).astype(np.float32)
    for pause_s, gain in pauses:
        samples[round((pause_s - 0.2) * SAMPLE_RATE) : round((pause_s + 0.2) * SAMPLE_RATE)] *= gain
    return samples


def clips_of(letters, samples=None, *, letter_s=1, step_hops=1000, wanted="s", pad_s=0, min_gap_s=0, **lengths):
    """Each letter is a label for `letter_s`. The labels come as late as the engine's."""
    letter, step = round(letter_s * SAMPLE_RATE), step_hops * HOP_SAMPLES
    samples = (hiss(len(letters) * letter_s) if samples is None else samples)[: len(letters) * letter]
    changes = [Change(next(run)[0] * letter, LABELS[key]) for key, run in groupby(enumerate(letters), lambda p: p[1])]
    finder, clips, promises = ClipFinder(ClipRules({LABELS[wanted]}, pad_s, min_gap_s, **lengths), 0), [], []
    for at in range(0, len(samples), step):
        finder.hear(samples[at : at + step])
        labelled = min(len(samples), at + step) - DELAY_HOPS * HOP_SAMPLES
        while changes and changes[0].start_sample < labelled:
            finder.change(changes.pop(0))
        clips += finder.advance(labelled)
        promises.append((len(clips), finder.needed_from, finder.growing))
    for change in changes:
        finder.change(change)
    clips += finder.close()
    for index, needed_from, growing in promises:
        assert all(clip.start_sample >= needed_from for clip in clips[index:])
        assert not growing or (clips[index].start == growing.start and clips[index].end >= growing.end)
    return [(clip.start, clip.end) for clip in clips]


@pytest.mark.parametrize(
    ("letters", "options", "expected"),
    [
        ("msmms", {}, [(1, 2), (4, 5)]),
        ("smmms", {"pad_s": 0.5}, [(0, 1.5), (3.5, 5)]),
        ("sms", {"pad_s": 0.5}, [(0, 3)]),
        ("smsmms", {"min_gap_s": 2}, [(0, 3), (5, 6)]),
        ("smmss", {"min_length_s": 2}, [(3, 5)]),
        ("mm", {"pad_s": 1}, []),
    ],
)
def test_padding_the_minimum_gap_and_the_minimum_length(letters, options, expected):
    assert clips_of(letters, **options) == expected


def test_a_word_that_stands_alone_is_kept_whole_though_its_label_is_short():
    samples = hiss(10) * 0.01
    samples[round(3.7 * SAMPLE_RATE) : round(4.8 * SAMPLE_RATE)] *= 100
    ((start, end),) = clips_of("m" * 10 + "s" + "m" * 14, samples, letter_s=0.4, pad_s=0.2, min_gap_s=0.5)
    assert 3.4 < start < 3.7 and 4.8 < end < 5.1


def test_edges_in_mid_sentence_go_to_the_nearest_pause():
    samples = hiss(20, (2.5, 0.01), (6, 0.01), (13, 0.01), (16, 0.2))
    assert clips_of("b" * 5 + "s" * 10 + "b" * 5, samples) == [pytest.approx((6, 13), abs=0.2)]


def test_the_edges_of_music_stay():
    assert clips_of("ssmmmss", hiss(7, (1.7, 0), (5.3, 0)), wanted="m") == [(2, 5)]


def test_long_clips_are_split_in_the_last_pause_that_fits():
    ends = [end for _, end in clips_of("s" * 20, hiss(20, (2, 0), (7, 0.01), (13.5, 0.1)), max_length_s=8)]
    assert ends == pytest.approx([7, 13.5, 20], abs=0.11)


def test_a_split_makes_no_part_that_is_then_too_short():
    clips = clips_of("s" * 12, hiss(12, (2, 0), (10, 0), (6, 0.1)), max_length_s=10, min_length_s=4)
    assert [end for _, end in clips] == pytest.approx([6, 12], abs=0.11)


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.sampled_from("ssbm"), st.sampled_from([1, 2, 3, 8, 30, 100])), min_size=1, max_size=10),
    st.floats(0, 2),
    st.floats(0, 3),
    st.none() | st.floats(1, 9) | st.just(40),
    st.sampled_from([0, 0, 1]),
    st.integers(1, 60),
)
def test_clips_keep_their_limits_however_the_audio_comes(runs, pad_s, min_gap_s, max_length_s, min_length_s, step_hops):
    letters = "".join(letter * count for letter, count in runs)[:240]
    options = {"pad_s": pad_s, "min_gap_s": min_gap_s, "max_length_s": max_length_s, "min_length_s": min_length_s}
    samples = np.tile(stem("speech"), 4)
    clips = clips_of(letters, samples, letter_s=0.5, step_hops=2000, **options)
    assert clips_of(letters, samples, letter_s=0.5, step_hops=step_hops, **options) == clips
    assert all(min_length_s - 1e-9 <= end - start <= (max_length_s or 1e9) + 1e-9 for start, end in clips)
    assert all(one[1] <= other[0] for one, other in pairwise(clips))
    for index, letter in enumerate(letters if "b" not in letters and not min_length_s else ""):
        covered_s = sum(max(0, min(end, index / 2 + 0.5) - max(start, index / 2)) for start, end in clips)
        assert letter == "m" or covered_s == pytest.approx(0.5)
