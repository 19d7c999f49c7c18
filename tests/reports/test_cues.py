from datetime import UTC

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamseg.reports.cues import find_cues
from streamseg.reports.periods import Days
from streamseg.timeline.labels import LABELS
from streamseg.timeline.records import TitleRecord
from streamseg.timeline.table import to_timelines
from streamseg.timeline.utc import DAY_S
from tests import stored

TALK, SONG = ("speech", 60), ("music", 100)


def cues(parts, titles=(), min_length_s=10, days=None):
    records = stored.typed(stored.run_records(parts, 0.0))
    [timeline] = to_timelines(records + [TitleRecord("fm1", at, title, at) for at, title in titles])
    return find_cues(timeline, days or Days(UTC), min_length_s)


def pieces(*arguments, **options):
    return [(cue.start, cue.end, cue.title) for cue in cues(*arguments, **options)]


def test_a_piece_runs_on_across_talk_overs_and_stray_labels():
    [cue] = cues([TALK, ("speech_music", 12), SONG, ("speech", 4), SONG, ("noise", 2), ("gap", 1), SONG, TALK])
    assert cue[2:] == (60, 379, 300, 12, "")


def test_talk_ends_a_piece_even_if_the_title_stays():
    assert pieces([SONG, ("speech", 20), SONG], [(0, "A")]) == [(0, 100, "A"), (120, 220, "A")]
    assert pieces([SONG, ("speech", 12), SONG], [(0, "A")]) == [(0, 212, "A")]


@pytest.mark.parametrize("label", ["gap", "silence", "noise"])
def test_only_a_title_carries_a_piece_through_a_longer_break(label):
    assert pieces([SONG, (label, 20), SONG], [(0, "A")]) == [(0, 220, "A")]
    assert len(pieces([SONG, (label, 20), SONG])) == len(pieces([SONG, (label, 90), SONG], [(0, "A")])) == 2


@pytest.mark.parametrize("off_s", [-9, -3, 0, 4, 11])
def test_a_title_that_is_off_the_edge_makes_no_sliver(off_s):
    titles = [(60 + off_s, "A"), (161 + off_s, "B"), (262 + off_s, "News")]
    parts = [TALK, SONG, ("silence", 2), SONG, TALK]
    assert pieces(parts, titles, min_length_s=0) == [(60, 160, "A"), (162, 262, "B")]


def test_a_title_prefers_the_start_of_the_song_to_a_stray_label_in_it():
    assert pieces([TALK, ("music", 5), ("noise", 1), SONG], [(0, "Talk"), (66, "A")]) == [(60, 166, "A")]


def test_two_songs_in_a_row_part_at_the_title():
    assert pieces([SONG, SONG], [(0, "A"), (90, "B"), (150, "")]) == [(0, 90, "A"), (90, 150, "B"), (150, 200, "")]


@pytest.mark.parametrize(("lags", "parted_at"), [([4] * 7, 1220), ([4, 9, -5, 0, 7, -8, 2], 1224)])
def test_a_steady_lag_of_the_titles_is_taken_off_between_two_songs(lags, parted_at):
    titles = [(60 + 160 * index + lag, f"Song {index}") for index, lag in enumerate(lags)]
    found = pieces([TALK, SONG] * 7 + [SONG, SONG], [*titles, (1224, "Last")])
    assert found[-2:] == [(1020, parted_at, "Song 6"), (parted_at, 1320, "Last")]


def test_a_short_note_before_a_rest_is_part_of_the_piece():
    assert pieces([TALK, ("music", 2), ("silence", 5), SONG]) == [(60, 167, "")]


@pytest.mark.parametrize("between", ["", "You are listening to FM1"])
def test_a_title_that_flickers_is_no_change(between):
    assert pieces([SONG], [(0, "A"), (40, between), (48, "A")]) == [(0, 100, "A")]


def test_stray_music_is_no_piece_and_does_not_lengthen_one():
    stray = ("speech_music", 2)
    assert pieces([TALK, stray, TALK, stray, ("speech", 5), SONG, ("speech", 5), stray]) == [(129, 229, "")]
    assert pieces([TALK]) == pieces([TALK, stray]) == []


def test_a_piece_belongs_to_the_day_on_which_it_begins_and_endless_music_to_each_day():
    first, second = Days(UTC, 0, DAY_S), Days(UTC, DAY_S, 2 * DAY_S)
    parts = [("speech", DAY_S - 40), SONG]
    assert (pieces(parts, days=first), pieces(parts, days=second)) == ([(DAY_S - 40, DAY_S + 60, "")], [])
    assert pieces([("music", 3 * DAY_S)], days=second) == [(DAY_S, 2 * DAY_S, "")]


@given(
    st.lists(st.tuples(st.sampled_from([*LABELS, "gap"]), st.integers(1, 40)), min_size=1, max_size=12),
    st.lists(st.tuples(st.integers(0, 300), st.sampled_from(["", "A", "B"])), max_size=6),
)
def test_cues_never_overlap_and_count_the_music_inside_them(parts, titles):
    seconds, end = [label for label, length in parts for _ in range(length)], 0
    for cue in cues(parts, titles, min_length_s=0):
        assert end <= cue.start < cue.end
        inside, end = seconds[int(cue.start) : int(cue.end)], cue.end
        assert (cue.foreground_s, cue.background_s) == (inside.count("music"), inside.count("speech_music"))
        assert {inside[0], inside[-1]} <= {"music", "speech_music"}
