from itertools import groupby, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamseg
from streamseg.cutting.selection import Levels, choose
from streamseg.errors import UsageError
from streamseg.grid import SAMPLE_RATE, Audio
from streamseg.timeline.stretches import Gap, Span
from tests.support import CLIP, stem


def clips_of(letters, samples=None, *, pad_s=0, min_gap_s=0, max_length_s=None):
    """Each letter is a second: `s` is wanted, `m` is not, and `-` is a gap."""
    stretches, at = [], 0
    for letter, run in groupby(letters):
        start, at = at, at + len(list(run)) * SAMPLE_RATE
        stretches.append(Gap(start, at, "") if letter == "-" else Span(start, at, letter, 1, 0))
    levels = Levels()
    list(levels.watch([Audio.from_mono(stem("speech")[:at] if samples is None else samples)]))
    found = choose(stretches, levels, {"s"}, pad_s=pad_s, min_gap_s=min_gap_s, max_length_s=max_length_s)
    return [(clip.start, clip.end) for clip in found]


@pytest.mark.parametrize(
    ("letters", "options", "expected"),
    [
        ("msmms", {}, [(1, 2), (4, 5)]),
        ("smmms", {"pad_s": 0.5}, [(0, 1.5), (3.5, 5)]),
        ("sms", {"pad_s": 0.5}, [(0, 3)]),
        ("smsmms", {"min_gap_s": 2}, [(0, 3), (5, 6)]),
        ("s-s", {"pad_s": 1, "min_gap_s": 5}, [(0, 1), (2, 3)]),
        ("mm", {"pad_s": 1}, []),
    ],
)
def test_padding_and_the_minimum_gap(letters, options, expected):
    assert clips_of(letters, **options) == expected


def test_long_clips_are_split_in_the_last_pause_that_fits():
    samples = np.random.default_rng(0).normal(0, 0.1, 20 * SAMPLE_RATE).astype(np.float32)
    for pause_s, gain in (2, 0), (7, 0.01), (13.5, 0.1):
        samples[round((pause_s - 0.2) * SAMPLE_RATE) : round((pause_s + 0.2) * SAMPLE_RATE)] *= gain
    ends = [end for _, end in clips_of("s" * 20, samples, max_length_s=8)]
    assert ends == pytest.approx([7, 13.5, 20], abs=0.11)


@given(st.text("ssm-", min_size=1, max_size=30), st.floats(0, 2), st.floats(0, 3), st.floats(1, 9))
def test_clips_cover_what_is_wanted_within_their_limits(letters, pad_s, min_gap_s, max_length_s):
    clips = clips_of(letters, pad_s=pad_s, min_gap_s=min_gap_s, max_length_s=max_length_s)
    assert all(0 < end - start <= max_length_s + 1e-9 for start, end in clips)
    assert all(one[1] <= other[0] for one, other in pairwise(clips))
    for second, letter in enumerate(letters):
        covered_s = sum(max(0, min(end, second + 1) - max(start, second)) for start, end in clips)
        assert letter == "m" or covered_s == pytest.approx(int(letter == "s"))


def test_files_and_arrays_give_the_spans_of_segment():
    spans = [(span.start, span.end) for span in streamseg.segment(CLIP) if span.label == "music"]
    for audio in CLIP, stem("clip"):
        clips = streamseg.select(audio, "music", pad_s=0, min_gap_s=0, sample_rate=SAMPLE_RATE)
        assert [(clip.start, clip.end) for clip in clips] == spans != []


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"labels": "speach"}, "no label speach"), ({"pad_s": -1}, "padding"), ({"max_length_s": np.nan}, "maximum")],
)
def test_wrong_options_are_refused(options, cause):
    with pytest.raises(UsageError, match=cause):
        streamseg.select(CLIP, **options)
