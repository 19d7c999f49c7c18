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
