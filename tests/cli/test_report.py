import csv
import json
import os
import shutil
from collections import Counter

import pytest

import streamseg
from streamseg.timeline.utc import DAY_S, parse_utc
from tests import stored
from tests.support import CLIP, run


def report(*arguments, zone="UTC"):
    return json.loads(run("report", *arguments, "--format", "json", "--timezone", zone, check=True).stdout)


def columns(rows, *keys):
    return [tuple(row[key] for key in keys) for row in rows]


def test_the_hour_that_happens_twice_has_two_rows(tmp_path):
    parts = [("music", 3600), ("speech_music", 2700), ("gap", 900), ("speech", 1800)]
    path = stored.write(tmp_path / "t.jsonl", stored.run_records(parts, "2026-10-24T23:30:00Z"))
    found = report(path, "--by", "hour", zone="Europe/Paris")
    assert columns(found["rows"], "start", "foreground_music_s", "background_music_s", "not_observed_s") == [
        ("2026-10-25T01:00:00+02:00", 1800, 0, 1800),
        ("2026-10-25T02:00:00+02:00", 1800, 1800, 0),
        ("2026-10-25T02:00:00+01:00", 0, 900, 900),
    ]
    assert found["rows"][2]["labels"]["speech"] == {"seconds": 1800, "share": 0.6667}
    assert columns(found["totals"], "observed_s", "not_observed_s", "foreground_music_share") == [(8100, 2700, 0.4444)]


def test_daily_files_add_up_to_local_days(tmp_path):
    began = parse_utc("2026-03-28T00:00:00+01:00")
    parts = list(stored.programme(began, 71 * 3600, mean_s=120))
    stored.write_daily(tmp_path / "fm1", stored.run_records(parts, began))
    found, expected = report(tmp_path, zone="Europe/Paris"), Counter()
    for label, seconds in parts:
        expected[label] += seconds
    assert columns(found["rows"], "observed_s", "not_observed_s") == [(DAY_S, 0), (23 * 3600, 0), (DAY_S, 0)]
    assert {label: each["seconds"] for label, each in found["totals"][0]["labels"].items()} == pytest.approx(expected)
    by_default = run("report", tmp_path, "--format", "json", env=os.environ | {"TZ": "Europe/Paris"})
    assert json.loads(by_default.stdout) == found
    chosen = report(tmp_path, "--from", "2026-03-30", "--to", "2026-03-31", zone="Europe/Paris")["rows"]
    assert chosen[0] == found["rows"][2]
    assert columns(chosen[1:], "observed_s", "not_observed_s", "foreground_music_share") == [(0, DAY_S, None)]


def test_overlap_between_runs_and_files_counts_once(tmp_path):
    first = stored.run_records([("music", 100), ("gap", 100)], "2026-03-01T06:00:00Z")
    stored.write(tmp_path / "a.jsonl", first, stored.run_records([("speech", 60)], "2026-03-01T06:01:30Z"))
    stored.write(tmp_path / "b.jsonl", first)
    result = run("report", tmp_path, "--format", "csv", "--by", "hour", "--timezone", "UTC", check=True)
    [row] = csv.DictReader(result.stdout.splitlines())
    assert (row["music_s"], row["speech_s"], row["not_observed_s"]) == ("100.0", "50.0", "3450.0")
    assert "110 s are in more than one" in result.stderr


def test_logger_recordings_are_totalled_by_station(tmp_path):
    for name in ("2026/03/01/20260301-2300-01", "2026/03/02/20260302-0000-01", "2026/03/01/20260301-2300-02"):
        (path := tmp_path / "logs" / f"{name}.opus").parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CLIP, path)
    dating = "--time-pattern", "%Y%m%d-%H%M", "--timezone", "UTC"
    run("segment", tmp_path / "logs", "-o", tmp_path / "out", *dating, check=True)
    music_s = sum(span.duration for span in streamseg.segment(CLIP) if span.label == "music")
    found = report(tmp_path / "out")["totals"]
    assert [total["source"].removeprefix(f"{tmp_path}/") for total in found] == ["logs/*-01.opus", "logs/*-02.opus"]
    assert [total["foreground_music_s"] for total in found] == pytest.approx([2 * music_s, music_s])
    assert columns(report(tmp_path / "out", "--name", "all")["totals"], "source", "observed_s") == [("all", 100)]


def test_undated_timelines_are_totalled_per_file_and_a_bad_one_fails_alone(tmp_path):
    stored.write(tmp_path / "a.jsonl", stored.run_records([("music", 30), ("gap", 5), ("speech", 90)], source="a.mp3"))
    (tmp_path / "b.jsonl").write_text("hello\n")
    stored.write(tmp_path / "c.jsonl", stored.run_records([("speech_music", 3600)], source="c\x1b[2J.mp3"))
    result = run("report", tmp_path)
    assert result.returncode == 1 and "b.jsonl, line 1" in result.stderr
    assert [line.split()[:7] for line in result.stdout.splitlines()[2:]] == [
        ["a.mp3", "0:02:00", "0:00:05", "0:00:30", "25.0%", "0:00:00", "0.0%"],
        [r"c\x1b[2J.mp3", "1:00:00", "0:00:00", "0:00:00", "0.0%", "1:00:00", "100.0%"],
        ["total", "1:02:00", "0:00:05", "0:00:30", "0.8%", "1:00:00", "96.8%"],
    ]


def test_a_users_own_classes_get_their_columns(tmp_path):
    path = stored.write(tmp_path / "t.jsonl", stored.run_records([("owl", 3), ("=wren", 1)], source="+wood.wav"))
    run("report", path, "-o", tmp_path / "birds.csv", check=True)
    [row] = csv.DictReader((tmp_path / "birds.csv").read_text().splitlines())
    assert (row["source"], row["owl_share"], row["'=wren_s"]) == ("'+wood.wav", "0.75", "1.0")
    assert "speech_s" not in row


@pytest.mark.parametrize(
    ("second_at", "expected"),
    [("06:59:55", [("logs/*", 7195)]), ("06:00:02", [("logs/a.mp3", 3600), ("logs/b.mp3", 3600)])],
)
def test_recordings_in_a_folder_are_one_station_unless_on_the_air_together(tmp_path, second_at, expected):
    for name, at in (("a", "06:00:00"), ("b", second_at)):
        records = stored.run_records([("music", 3600)], f"2026-03-01T{at}Z", f"logs/{name}.mp3", size=1)
        stored.write(tmp_path / f"{name}.jsonl", records)
    assert columns(report(tmp_path)["totals"], "source", "observed_s") == expected


def test_a_quota_counts_all_speech_in_set_hours_by_the_week(tmp_path):
    night, day = [("music", 6 * 3600)], [("speech", 3600), ("speech_music", 7200), ("speech_noise", 3600)]
    parts = [*night, *day, ("music", 8 * 3600), ("gap", 3600), ("speech", 5 * 3600)] * 9
    path = stored.write(tmp_path / "t.jsonl", stored.run_records(parts, "2026-03-01T00:00:00+01:00"))
    quota = "--by", "week", "--hours", "06:00-19:00", "--days", "mon-fri"
    keys = "date", "hour", "observed_s", "not_observed_s", "all_speech_s", "all_speech_share"
    assert columns(report(path, *quota, zone="Europe/Paris")["rows"], *keys) == [
        ("2026-02-23", None, 0, 65 * 3600, 0, None),
        ("2026-03-02", None, 60 * 3600, 5 * 3600, 20 * 3600, 0.3333),
        ("2026-03-09", None, 12 * 3600, 53 * 3600, 4 * 3600, 0.3333),
    ]
    table = run("report", path, *quota, "--timezone", "Europe/Paris", check=True).stdout
    assert "all speech" in table and "20:00:00  33.3%" in table
    by_hour = report(path, "--by", "hour", "--hours", "23:30-01:00", "--to", "2026-03-01", zone="Europe/Paris")
    assert columns(by_hour["rows"], "date", "hour", "observed_s") == [("2026-03-01", 0, 3600), ("2026-03-01", 23, 1800)]


def test_a_model_without_music_gives_no_figure_for_it(tmp_path):
    stored.write(tmp_path / "a.jsonl", stored.run_records([("owl", 3)], source="a"))
    stored.write(tmp_path / "b.jsonl", stored.run_records([("speech", 3)], source="b", labels=("speech", "silence")))
    stored.write(tmp_path / "c.jsonl", stored.run_records([("noise", 3)], source="c"))
    found = columns(report(tmp_path)["rows"], "foreground_music_s", "background_music_share", "all_speech_s")
    assert found == [(None, None, None), (None, None, 3), (0, 0, 0)]


def test_any_character_may_stand_in_a_label(tmp_path):
    labels = ["owl\0", "\0", "owl", "a\0b", "\udce9"]
    path = stored.write(tmp_path / "t.jsonl", stored.run_records([(label, 2) for label in labels], 1e9))
    assert {label: each["seconds"] for label, each in report(path)["totals"][0]["labels"].items()} == dict.fromkeys(
        labels, 2
    )
    assert r"owl\x00" in run("report", path, check=True).stdout
