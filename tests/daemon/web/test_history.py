import pytest

from streamseg.daemon.status import SourceStatus
from streamseg.daemon.web import history
from streamseg.text import json_line
from streamseg.timeline.utc import DAY_S, format_utc, parse_utc
from tests import stored
from tests.support import cells

MIDNIGHT = parse_utc("2026-03-02T00:00:00Z")


def test_a_window_across_midnight_with_a_damaged_and_a_torn_line(tmp_path):
    parts = [("music", 60), ("music", 40), ("music", 10), ("gap", 5), ("speech", 60)]
    stored.write_daily(tmp_path, stored.run_records(parts, MIDNIGHT - 100))
    path = tmp_path / "2026-03-02.jsonl"
    alarm = {
        "type": "alarm",
        "source": "fm1",
        "message": "",
        "alarm": "dead_air",
        "state": "cleared",
        "since_utc": format_utc(MIDNIGHT - 500),
    }
    cleared = json_line(alarm | {"start_utc": format_utc(MIDNIGHT + 20)})
    path.write_text('{"type": "span", \0\0\n' + path.read_text() + cleared + '{"type": "span", "sou')
    found = history.timeline(SourceStatus("fm1", tmp_path), MIDNIGHT - 50, MIDNIGHT + 50, 100)
    assert found["pieces"] == [
        {"start": 0, "end": 60, "label": "music"},
        {"start": 60, "end": 65, "reason": "stalled"},
        {"start": 65, "end": 100, "label": "speech"},
    ]
    assert found["alarms"] == [{"start": 0, "end": 70, "alarm": "dead_air"}]


@pytest.mark.parametrize(("first_s", "last_s"), [(0, 600), (9000, 12_000), (21_000, 21_600)])
def test_reading_only_the_end_of_a_file_misses_nothing(tmp_path, first_s, last_s):
    records = stored.run_records(stored.programme(MIDNIGHT, 21_600), MIDNIGHT)
    stored.write_daily(tmp_path, records)
    pieces = history.timeline(SourceStatus("fm1", tmp_path), MIDNIGHT + first_s, MIDNIGHT + last_s, 4000)["pieces"]
    assert cells(piece | {"type": "span"} for piece in pieces) == cells(records)[10 * first_s : 10 * last_s]


def test_a_whole_day_is_coarse_but_hides_no_gap(tmp_path):
    talk, songs = [("speech", 9), ("music", 1)] * 2160, [("speech", 1), ("music", 9)] * 2160
    stored.write_daily(tmp_path, stored.run_records([*talk, ("gap", 0.1), *songs], MIDNIGHT))
    found = history.timeline(SourceStatus("fm1", tmp_path), MIDNIGHT, MIDNIGHT + DAY_S, 720)
    assert found["coarse"]
    assert found["pieces"] == [
        {"start": 0, "end": 21_600, "label": "speech"},
        {"start": 21_600, "end": 21_720, "reason": "stalled"},
        {"start": 21_720, "end": 43_200.1, "label": "music"},
    ]


def test_a_source_without_files_has_no_pieces(tmp_path):
    assert history.timeline(SourceStatus("fm1", tmp_path / "new"), MIDNIGHT, MIDNIGHT + 60, 100)["pieces"] == []


def test_a_fault_of_several_days_is_whole_from_any_of_them(tmp_path):
    source, began = SourceStatus("fm1", tmp_path), MIDNIGHT - 15
    parts = [("music", 45), ("gap", 15), *[("gap", 3600)] * 100, ("music", 60)]
    stored.write_daily(tmp_path, stored.run_records(parts, began - 45))
    stored.add_incident(tmp_path, began, began + 360_015, "source_down", title="Late News")
    times = {"start_utc": format_utc(began), "end_utc": format_utc(began + 360_015), "duration_s": 360_015}
    for at_utc in (began + 5, began + 2.5 * DAY_S, began + 360_010):
        found = history.moment(source, at_utc - 1, at_utc + 1)
        assert found == {
            "alarms": [{"alarm": "source_down", **times}],
            "pieces": [{"reason": "stalled", **times}],
            "more": 0,
        }
        [row] = history.incidents([source], at_utc - 1, at_utc + 1)["rows"]
        assert row == {
            "source": "fm1",
            "alarm": "source_down",
            **times,
            "message": "it is too quiet",
            "title": "Late News",
            "clips": [],
        }
        assert history.timeline(source, at_utc - 1, at_utc + 1, 10)["alarms"] == [
            {"start": 0, "end": 2, "alarm": "source_down"}
        ]


def test_a_moment_with_many_gaps_names_the_longest_and_counts_the_rest(tmp_path):
    parts = [part for seconds in range(1, 8) for part in (("music", 10), ("gap", seconds))]
    stored.write_daily(tmp_path, stored.run_records(parts, MIDNIGHT))
    found = history.moment(SourceStatus("fm1", tmp_path), MIDNIGHT, MIDNIGHT + 100)
    assert ([piece["duration_s"] for piece in found["pieces"]], found["more"]) == ([7, 6, 5, 4], 4)
