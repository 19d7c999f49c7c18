from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from streamseg.timeline.table import to_timelines
from tests import stored

PARTS = st.lists(st.tuples(st.sampled_from(["speech", "owl", "gap"]), st.integers(1, 9)), min_size=1, max_size=6)


def timeline(*runs):
    [found] = to_timelines(stored.typed(record for run in runs for record in run))
    return found


def on_one_axis(*runs):
    return timeline(*runs).from_zero().stretches[["run_start", "run_end", "name"]].tolist()


@given(st.lists(st.tuples(PARTS, st.integers(0, 40)), min_size=1, max_size=4), st.sets(st.integers(0, 99), min_size=2))
def test_overlapping_runs_count_each_second_once(runs, edges):
    raw = timeline(*(stored.run_records(parts, float(began)) for parts, began in runs))
    expected = {}
    for gap, start, end, name in sorted(raw.stretches[["gap", "start", "end", "name"]].tolist(), key=lambda p: p[:2]):
        for second in range(int(start), int(end)):
            expected.setdefault(second, (gap, name))
    settled, edges = raw.settled(), sorted(edges)
    assert (settled.stretches["start"][1:] >= settled.stretches["end"][:-1]).all()
    for gaps in (False, True):
        found = settled.seconds(np.array(edges, float), gaps=gaps)
        for index, first in enumerate(edges[:-1]):
            counts = Counter(expected.get(second) for second in range(first, edges[index + 1]))
            wanted = {key[1]: count for key, count in counts.items() if key and key[0] == gaps}
            assert {name: seconds[index] for name, seconds in found.items() if seconds[index]} == wanted


def test_undated_runs_follow_each_other():
    runs = stored.run_records([("speech", 3)]), stored.run_records([("music", 2)])
    assert on_one_axis(*runs) == [(0, 3, "speech"), (3, 5, "music")]


def test_a_single_dated_run_keeps_the_times_of_its_audio():
    run = stored.run_records([("speech", 3.0000625)], "2026-03-01T06:00:00Z")
    assert on_one_axis(run) == [(0, 3.0000625, "speech")]


def test_a_day_from_the_middle_of_a_run_counts_from_its_first_piece():
    run = stored.run_records([("speech", 60), ("music", 5)], "2026-03-01T23:59:00Z")
    assert on_one_axis(run[:1], run[3:]) == [(0, 5, "music")]
