import json
import shutil

import pytest

import streamseg
from streamseg.timeline.labels import LABELS
from tests.support import CLIP, CLIP_LABELS, agreement, run


@pytest.fixture
def folder(tmp_path):
    shutil.copy(CLIP, tmp_path / "show.opus")
    return tmp_path


def test_the_scores_are_those_of_the_timeline_that_segment_writes():
    rows = [line.split("\t") for line in CLIP_LABELS.read_text().splitlines()]
    truth = [{"type": "span", "end": float(end), "label": label} for _, end, label in rows]
    scores = json.loads(run("evaluate", CLIP, "--format", "json").stdout)
    assert scores["accuracy"] == pytest.approx(agreement(truth, streamseg.segment(CLIP)), abs=1e-4)
    assert (scores["files"], scores["seconds"], scores["boundaries"]) == (1, 50, 5)
    table = run("evaluate", CLIP).stdout
    for text in (f"{100 * scores['accuracy']:.1f}%", "speech F1", "boundary error", "confidence", *LABELS):
        assert text in table


@pytest.mark.parametrize(
    ("name", "kind"), [("show.jsonl", "jsonl"), ("SHOW.TXT", "audacity"), ("show.opus.csv", "csv")]
)
def test_a_model_agrees_with_its_own_exports(folder, name, kind):
    run("segment", folder / "show.opus", "--format", kind, "-o", folder / name, check=True)
    assert json.loads(run("evaluate", folder, "--format", "json").stdout)["accuracy"] == 1


def test_corrected_labels_count_before_the_timeline_and_unlabelled_audio_is_named(folder):
    run("segment", folder / "show.opus", "-o", folder / "show.jsonl", check=True)
    (folder / "show.txt").write_text("0\t7\tmusic\n")
    shutil.copy(CLIP, folder / "other.opus")
    result = run("evaluate", folder, "--format", "json")
    assert json.loads(result.stdout)["seconds"] == 7
    assert "other.opus: left out" in result.stderr


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "found no labels; put a label file such as show.txt"),
        ({"show.txt": "0\t5\tmusic", "show.csv": "0,5,music"}, "both show.csv and show.txt"),
        ({"show.txt": "0\t5000\tmusic"}, "show.txt, line 1: a label ends at 5000 s, but show.opus lasts 50.0 s"),
        ({"show.txt": "0\t5\tmusik"}, "show.txt, line 1: unknown label 'musik'"),
        ({"show.txt": "0\t5\tmusic", "show.opus": "not audio"}, "show.opus: "),
    ],
)
def test_bad_data_gets_one_line_and_no_scores(folder, files, message):
    for name, text in files.items():
        (folder / name).write_text(text)
    result = run("evaluate", folder)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert message in result.stderr
