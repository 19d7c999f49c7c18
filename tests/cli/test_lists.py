"""`cues` and `incidents`, and the options that they share with `report`."""

import json

import pandas as pd
import pytest

from streamseg.timeline.records import AlarmRecord, TitleRecord, to_line
from streamseg.timeline.utc import DAY_S, format_utc, parse_utc
from tests import stored
from tests.support import run

MIDNIGHT = parse_utc("2026-03-02T00:00:00Z")
TITLE = "=Beyoncé \u2013 Déjà Vu"


def store(folder, *records):
    for record in records:
        with (folder / f"{format_utc(record.utc)[:10]}.jsonl").open("a") as file:
            file.write(to_line(record))


@pytest.fixture
def station(tmp_path):
    parts = [("speech", 40), ("speech_music", 10), ("music", 50), ("music", 70), ("silence", 60)]
    stored.write_daily(folder := tmp_path / "fm1", stored.run_records(parts, MIDNIGHT - 100))
    store(folder, TitleRecord("fm1", 44, TITLE, MIDNIGHT - 56))
    return folder


def rows(*arguments, **options):
    return json.loads(run(*arguments, "--format", "json", check=True, **options).stdout)["rows"]


def test_a_song_across_midnight_is_one_cue_of_the_day_on_which_it_began(station):
    assert rows("cues", station, "--timezone", "-05:00", "--from", "2026-03-01", "--to", "2026-03-01") == [
        {
            "source": "fm1",
            "start": "2026-03-01T18:59:00.000-05:00",
            "end": "2026-03-01T19:01:10.000-05:00",
            "duration_s": 130,
            "foreground_s": 120,
            "background_s": 10,
            "title": TITLE,
        }
    ]
    assert rows("cues", station, "--timezone", "UTC", "--from", "2026-03-02") == []


def test_a_spreadsheet_gets_the_accents_and_no_formula(station):
    run("cues", station, "-o", path := station / "cues.csv", check=True)
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    assert pd.read_csv(path)[["source", "title"]].to_numpy().tolist() == [["fm1", f"'{TITLE}"]]


def test_undated_cues_are_in_seconds_and_a_model_without_music_is_named(tmp_path):
    stored.write(tmp_path / "a.jsonl", stored.run_records([("speech", 5), ("music", 65)], source="a.mp3"))
    stored.write(tmp_path / "b.jsonl", stored.run_records([("owl", 50)], source="b.mp3"))
    result = run("cues", tmp_path)
    assert result.stdout.splitlines()[1].split() == ["a.mp3", "0:00:05", "0:01:10", "0:01:05", "0:01:05", "0:00:00"]
    assert (result.returncode, result.stderr) == (1, "streamseg: b.mp3: its model has no class for music\n")


def test_incidents_that_touch_the_days_are_listed_whole(station):
    since, until = MIDNIGHT - 20, MIDNIGHT + 5 * DAY_S
    (station / "a.mp3").touch()
    store(
        station,
        AlarmRecord("fm1", "dead_air", "tripped", "too quiet", since + 10, since, clips=("a.mp3",)),
        AlarmRecord("fm1", "dead_air", "cleared", "over", until + 10, since, until_utc=until),
        AlarmRecord("fm1", "hiss", "tripped", "noise", until + 90, until + 60),
    )
    assert rows(
        "incidents", "fm1", "--timezone", "UTC", "--from", "2026-03-05", "--to", "2026-03-05", cwd=station.parent
    ) == [
        {
            "source": "fm1",
            "alarm": "dead_air",
            "start": "2026-03-01T23:59:40.000+00:00",
            "end": "2026-03-07T00:00:00.000+00:00",
            "duration_s": 5 * DAY_S + 20,
            "message": "too quiet",
            "title": TITLE,
            "clips": ["fm1/a.mp3"],
        }
    ]
    [_, line] = run("incidents", station, "--timezone", "UTC", "--from", "2026-03-09", check=True).stdout.splitlines()
    assert line.split()[:7] == ["fm1", "hiss", "2026-03-07", "00:01:00+00:00", "still", "open", "noise"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["report", "-o", "x.xlsx"],
        ["cues", "-o", "x.tsv"],
        ["incidents", "--format", "csv", "-o", "x.XLS"],
        ["export", "--format", "csv", "-o", "x.ods"],
    ],
)
def test_text_is_not_written_under_the_name_of_another_format(station, arguments):
    result = run(*arguments, station / "2026-03-01.jsonl", cwd=station)
    assert result.returncode == 2 and ".csv" in result.stderr
    assert not (station / arguments[-1]).exists()
