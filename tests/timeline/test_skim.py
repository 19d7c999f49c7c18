import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamseg.text import json_line
from streamseg.timeline import skim
from streamseg.timeline.reader import salvage_records
from streamseg.timeline.table import to_timelines
from tests import stored

COLUMNS = ["start", "end", "gap", "name"]
PARTS = [("speech", 12.3), ("gap", 0.7), ('Café "1"', 60), ("speech_music", 0.1), ("speech", 5)]


def lines(parts, source="fm1"):
    return "".join(map(json_line, stored.run_records(parts, "2026-03-01T06:00:00Z", source)))


def read(text):
    [timeline] = to_timelines(salvage_records(text.encode().splitlines()))
    return timeline.stretches[COLUMNS].tolist()


@given(
    st.lists(st.tuples(st.sampled_from(["gap", "a", "ab"]) | st.text(min_size=1), st.integers(1, 60)), min_size=1),
    st.text(),
)
def test_skimming_agrees_with_reading(parts, source):
    text = lines(parts, source)
    assert skim.skim_stretches(text.encode())[COLUMNS].tolist() == read(text)


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n\n"),
        lambda text: text.replace('Z"', '+00:00"'),
        lambda text: text.replace('.000Z"', 'Z"'),
        lambda text: text.replace('": ', '":'),
        lambda text: text.replace("\\u00e9", "é"),
        lambda text: text.replace('"confidence"', f'"new": "{"x" * 200}", "confidence"'),
        lambda text: text.replace("\n", '\n{"type": "span", \0\0\n', 1) + '{"type": "gap", "sou',
        lambda text: text + '{"type": "span", "source": "fm1", "start": 0, "end": 1, "label": "undated"}\n',
    ],
)
def test_other_spellings_and_damage_change_nothing(respell):
    assert skim.skim_stretches(respell(lines(PARTS)).encode())[COLUMNS].tolist() == read(lines(PARTS))


def test_the_daemons_own_spans_are_not_read_one_by_one(monkeypatch):
    given_lines = []
    monkeypatch.setattr(
        skim, "salvage_records", lambda each: given_lines.extend(each := list(each)) or salvage_records(each)
    )
    assert len(skim.skim_stretches(lines([("speech", 5), ("music", 5)] * 50).encode())) == 100
    assert len(given_lines) == 3
