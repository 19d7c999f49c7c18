from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamseg.engine import Engine
from streamseg.grid import HOP_SAMPLES, SAMPLE_RATE, Audio, Missing
from streamseg.model import load_model
from streamseg.timeline.stretches import Change, Gap, Span
from tests.support import agreement, cells, stem

pytestmark = pytest.mark.parametrize("name", ["bdasvm", "bdasvm-classic", "ape"])
model = cache(load_model)
hop_counts = st.lists(st.integers(1, 80), min_size=1, max_size=8)


def excerpt(start_s, seconds=14):
    return stem("clip")[start_s * SAMPLE_RATE : (start_s + seconds) * SAMPLE_RATE]


def cut(samples, sizes):
    """Blocks whose lengths in hops cycle through `sizes`."""
    edges = np.cumsum(np.resize(sizes, len(samples) // HOP_SAMPLES + 1)) * HOP_SAMPLES
    return [Audio.from_mono(part) for part in np.split(samples, edges[edges < len(samples)])]


def label_together(name, *inputs, kinds=Span | Gap, **options):
    engine = Engine(model(name))
    streams = {engine.open(**options): blocks for blocks in inputs}
    events = {stream: [] for stream in streams}
    for turn in range(max(map(len, inputs))):
        ready = {stream: blocks[turn] for stream, blocks in streams.items() if turn < len(blocks)}
        for stream, new in engine.push(ready).items():
            events[stream] += new
    return [[e for e in events[stream] + engine.close(stream) if isinstance(e, kinds)] for stream in streams]


def label(name, samples, **options):
    return label_together(name, [Audio.from_mono(samples)], **options)[0]


def assert_same(one, other):
    """On a near tie, rounding may move a boundary by a hop."""
    assert [span.label for span in one] == [span.label for span in other]
    assert agreement(one, other) > 0.98
    assert [span.confidence for span in one] == pytest.approx([span.confidence for span in other], abs=0.02)


@given(start_s=st.integers(0, 36), sizes=hop_counts)
def test_any_chunking_gives_the_same_timeline(name, start_s, sizes):
    samples = excerpt(start_s)
    assert_same(label_together(name, cut(samples, sizes))[0], label(name, samples))


@given(st.lists(st.tuples(st.integers(0, 40), st.sampled_from([[3], [3, 20], [50]])), min_size=2, max_size=4))
def test_a_stream_in_a_batch_equals_that_stream_alone(name, streams):
    together = label_together(name, *(cut(excerpt(start_s, 8), sizes) for start_s, sizes in streams))
    for (start_s, _), spans in zip(streams, together, strict=True):
        assert_same(spans, label(name, excerpt(start_s, 8)))


@given(start_s=st.integers(0, 36), hops=st.integers(20, 100), future=st.sampled_from(["speech", "music", "noise"]))
def test_a_label_is_out_two_seconds_after_its_audio_and_later_audio_never_changes_it(name, start_s, hops, future):
    past = excerpt(start_s)[: hops * HOP_SAMPLES]
    engine = Engine(model(name))
    stream = engine.open(max_span_s=0.1)
    early = cells(e for e in engine.push({stream: Audio.from_mono(past)})[stream] if isinstance(e, Span))
    assert (hops - len(early) + 1) * HOP_SAMPLES == 2 * SAMPLE_RATE
    assert cells(label(name, np.append(past, stem(future)[: 3 * SAMPLE_RATE])))[: len(early)] == early


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 3 * SAMPLE_RATE)), min_size=1, max_size=6))
def test_spans_and_gaps_tile_the_input_to_its_last_sample(name, parts):
    blocks = [Missing(n, "test") if missing else Audio.from_mono(stem("clip")[:n]) for missing, n in parts]
    found = label_together(name, blocks)[0]
    edges = [0, *(one.end_sample for one in found)]
    assert [(one.start_sample, one.end_sample) for one in found] == list(pairwise(edges))
    assert all(one.duration > 0 for one in found)
    assert edges[-1] == sum(n for _, n in parts)
    assert sum(g.end_sample - g.start_sample for g in found if isinstance(g, Gap)) == sum(n for gap, n in parts if gap)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_nan_in_one_stream_reaches_no_other(name, poison):
    bad = excerpt(3).copy()
    bad[SAMPLE_RATE : 2 * SAMPLE_RATE] = poison
    _, neighbour = label_together(name, cut(bad, [5]), cut(excerpt(14), [5]))
    assert_same(neighbour, label(name, excerpt(14)))


def test_a_gap_or_a_new_stream_in_an_old_row_starts_afresh(name):
    blocks = [Audio.from_mono(excerpt(0)), Missing(SAMPLE_RATE, "test"), Audio.from_mono(excerpt(24))]
    fresh = label(name, excerpt(24))
    assert cells(label_together(name, blocks)[0])[150:] == cells(fresh)
    engine = Engine(model(name))
    for block in blocks[::2]:
        stream = engine.open()
        events = engine.push({stream: block})[stream] + engine.close(stream)
    assert [event for event in events if isinstance(event, Span)] == fresh


def test_a_clip_gets_the_same_labels_however_long_the_stream_has_run(name):
    labels = cells(label(name, np.tile(stem("clip"), 6)))
    assert labels[500:1000] == labels[2000:2500]


def test_long_spans_come_in_pieces_and_a_change_announces_each_label_once(name):
    whole = label(name, stem("clip"))
    events = label(name, stem("clip"), max_span_s=3, kinds=Span | Change)
    pieces = [event for event in events if isinstance(event, Span)]
    assert max(piece.duration for piece in pieces) == 3
    assert cells(pieces) == cells(whole)
    assert [e for e in events if isinstance(e, Change)] == [Change(span.start_sample, span.label) for span in whole]


@pytest.mark.parametrize(("quiet_s", "silent_s"), [(0.8, []), (3, [3])])
def test_a_pause_belongs_to_its_speech_but_a_longer_one_is_silence(name, quiet_s, silent_s):
    speech = stem("speech")[SAMPLE_RATE // 2 :][: 2 * SAMPLE_RATE]
    spans = label(name, np.concatenate((speech, np.zeros(int(quiet_s * SAMPLE_RATE), np.float32), speech)))
    assert [span.duration for span in spans if span.label == "silence"] == pytest.approx(silent_s, abs=0.3)


def test_the_level_is_the_rms(name):
    tone = np.sin(np.arange(5 * SAMPLE_RATE, dtype=np.float32)) * np.float32(0.1)
    assert all(span.level_dbfs == pytest.approx(-23.01, abs=0.05) for span in label(name, tone))
