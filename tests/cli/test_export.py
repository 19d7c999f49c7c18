import csv

import pytest

from tests import stored
from tests.support import CLIP, run

RUN = stored.run_records([("speech", 10), ("music", 5)])


@pytest.mark.parametrize("format_name", ["csv", "textgrid"])
def test_export_equals_segment_in_that_format(tmp_path, format_name):
    run("segment", CLIP, "-o", tmp_path / "clip.jsonl", check=True)
    run("export", tmp_path / "clip.jsonl", "--format", format_name, "-o", tmp_path / "out", check=True)
    assert (tmp_path / "out").read_text() == run("segment", CLIP, "--format", format_name, check=True).stdout
    assert "silence" in (tmp_path / "out").read_text()


def test_one_source_of_a_file_that_is_being_written(tmp_path):
    path = stored.write(tmp_path / "t.jsonl", RUN, stored.run_records([("noise", 2)], source="fm2"))
    path.write_text(path.read_text() + '{"type": "span", "sour')
    run("export", path, "--source", "fm2", "-o", tmp_path / "labels.txt", check=True)
    assert (tmp_path / "labels.txt").read_text() == "0.000000\t2.000000\tnoise\n"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["t.jsonl"], 2, "choose a --format"),
        (["t.jsonl", "--format", "srt"], 2, "unknown format 'srt'"),
        (["t.jsonl", "--format", "csv", "-o", "t.jsonl"], 2, "is an input"),
        (["t.jsonl", "--format", "csv", "-o", "show.wav"], 2, "name of a recording"),
        (["t.jsonl", "--source", "fm9", "-o", "old.csv"], 1, "no source named 'fm9'"),
        (["absent.jsonl", "-o", "old.csv"], 1, "absent.jsonl: No such file"),
        ([CLIP, "-o", "old.csv"], 1, "not a record of a JSONL timeline"),
    ],
)
def test_a_mistake_gets_one_line_and_loses_nothing(tmp_path, arguments, status, message):
    stored.write(tmp_path / "t.jsonl", RUN)
    (tmp_path / "old.csv").write_text("kept")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = run("export", *arguments, cwd=tmp_path)
    assert (result.returncode, result.stderr.count("\n")) == (status, 1) and message in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.fixture
def stations(tmp_path):
    for name in ("fm1", "fm2"):
        records = stored.run_records([("music", 60), ("music", 30)], "2026-03-01T23:59:00Z", name)
        stored.write_daily(tmp_path / "in" / name, records)
    return tmp_path


def test_a_folder_is_mirrored_and_a_bad_file_fails_alone(stations):
    (stations / "in" / "bad.jsonl").write_text("hello\n")
    result = run("export", "in", "--format", "audacity", "-o", "out", cwd=stations)
    assert result.returncode == 1 and "bad.jsonl, line 1" in result.stderr
    assert {str(path.relative_to(stations)): path.read_text() for path in stations.glob("out/**/*.txt")} == {
        f"out/{name}/2026-03-0{day}.txt": f"0.000000\t{seconds}.000000\tmusic\n"
        for name in ("fm1", "fm2")
        for day, seconds in ((1, 60), (2, 30))
    }


def test_a_folder_goes_into_one_file_with_its_days_joined(stations):
    run("export", "in", "-o", "all.csv", cwd=stations, check=True)
    rows = csv.DictReader((stations / "all.csv").read_text().splitlines())
    assert [(row["source"], row["end"]) for row in rows] == [("fm1", "90.0"), ("fm2", "90.0")]
    one = run("export", "in", "--source", "fm2", "--format", "audacity", cwd=stations, check=True)
    assert one.stdout == "0.000000\t90.000000\tmusic\n"


def test_timelines_are_not_exported_onto_themselves(stations):
    result = run("export", "in", "--format", "jsonl", "-o", "in", cwd=stations)
    assert result.returncode == 2 and "is an input" in result.stderr
