import pytest

from streamseg.daemon.web.history import history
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
    found = history("fm1", tmp_path, MIDNIGHT - 50, MIDNIGHT + 50, 100)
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
    pieces = history("fm1", tmp_path, MIDNIGHT + first_s, MIDNIGHT + last_s, 4000)["pieces"]
    assert cells(piece | {"type": "span"} for piece in pieces) == cells(records)[10 * first_s : 10 * last_s]


def test_a_whole_day_is_coarse_but_hides_no_gap(tmp_path):
    talk, songs = [("speech", 9), ("music", 1)] * 2160, [("speech", 1), ("music", 9)] * 2160
    stored.write_daily(tmp_path, stored.run_records([*talk, ("gap", 0.1), *songs], MIDNIGHT))
    found = history("fm1", tmp_path, MIDNIGHT, MIDNIGHT + DAY_S, 720)
    assert found["coarse"]
    assert found["pieces"] == [
        {"start": 0, "end": 21_600, "label": "speech"},
        {"start": 21_600, "end": 21_720, "reason": "stalled"},
        {"start": 21_720, "end": 43_200.1, "label": "music"},
    ]


def test_a_source_without_files_has_no_pieces(tmp_path):
    assert history("fm1", tmp_path / "new", MIDNIGHT, MIDNIGHT + 60, 100)["pieces"] == []
