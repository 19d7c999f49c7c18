"""What a run over an archive keeps, does again, sets aside and refuses."""

import hashlib
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from streamseg.files import make_folder
from streamseg.grid import SAMPLE_RATE
from tests.audio.recordings import write_wav
from tests.support import records, run, stem

DATED = "--time-pattern", "%Y%m%d-%H%M", "--timezone", "Europe/Berlin"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record(name, seconds=1):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    write_wav(Path(name), stem("speech")[: seconds * SAMPLE_RATE])


def names():
    return sorted(str(path.relative_to("out")) for path in Path("out").rglob("*.*") if path.is_file())


def stations():
    return {row["source"] for row in json.loads(run("report", "out", "--format", "json").stdout)["rows"]}


def test_another_station_with_the_same_names_is_refused():
    record("fm1/x.wav")
    shutil.copytree("fm1", "fm2")
    run("segment", ".", "-o", "../out", cwd="fm1")
    before = Path("out/x.jsonl").read_text()
    result = run("segment", ".", "-o", "../out", cwd="fm2")
    assert (result.returncode, names(), Path("out/x.jsonl").read_text()) == (1, ["x.jsonl"], before)
    assert "fm1/x.wav; choose another -o" in result.stderr


def test_corrected_labels_outlive_a_second_run():
    record("x.wav")
    Path("x.txt").write_text(corrected := "0\t1\tmusic\n")
    assert "x.txt.edited-1" in run("segment", "x.wav", "--format", "audacity", "-o", "x.txt").stderr
    assert Path("x.txt.edited-1").read_text() == corrected


def test_an_input_that_now_fails_leaves_no_current_timeline():
    record("in/x.wav")
    Path("in/notes.pdf").touch()
    assert "1 passed over as not audio or video (.pdf)" in run("segment", "in", "-o", "out").stderr
    Path("in/x.wav").write_text("not audio")
    assert (run("segment", "in", "-o", "out").returncode, names()) == (1, ["x.jsonl.old-1"])


def test_another_spelling_resumes_and_stays_one_station():
    record("logger/20260301-0600.wav")
    run("segment", "logger", "-o", "out", *DATED)
    record("logger/20260301-0700.wav")
    Path("link").symlink_to("logger")
    result = run("segment", Path("link").absolute(), "-o", Path("out").absolute(), *DATED, cwd="/")
    assert "1 labelled, 1 already done" in result.stderr
    assert len(stations()) == 1


@pytest.mark.parametrize("kind", ["jsonl", "csv"])
def test_the_outputs_of_the_first_release_are_kept(kind):
    record("logger/2026/x.wav")
    start = records(run("segment", "logger").stdout)[0] | {"version": "0.1.0"}
    (path := Path(f"out/2026/x.{kind}")).parent.mkdir(parents=True)
    path.write_text(
        json.dumps(start) + '\n{"type": "end", "source": "", "duration": 1}\n' if kind == "jsonl" else "a,b"
    )
    if kind == "csv":
        seal = {"format": kind, "sha256": hashlib.sha256(b"a,b").hexdigest()}
        (receipt := Path("out/.streamseg", hashlib.sha256(b"2026/x.csv").hexdigest()[:32])).parent.mkdir()
        receipt.write_text(f"{json.dumps(start)}\n{json.dumps(seal)}\n")
    result = run("segment", Path("logger").absolute(), "-o", Path("out").absolute(), "--format", kind, cwd="/")
    assert "0 labelled, 1 already done" in result.stderr


def test_a_file_in_the_repeated_hour_is_dated_once_by_hand():
    for time in "0100", "0200", "0300":
        record(f"logger/oct/fm1_20261025-{time}.wav")
    assert "happens twice" in run("segment", "logger", "-o", "out", *DATED).stderr
    run("segment", "logger/oct/fm1_20261025-0200.wav", "-o", "out", "--start-time", "2026-10-25T02:00+01:00")
    assert len(stations()) == 1
    result = run("segment", "logger", "-o", "out", *DATED, "--silence-dbfs", -50)
    assert (result.returncode, len(names())) == (0, 3)
    start = records(Path("out/fm1_20261025-0200.jsonl").read_text())[0]
    assert (start["start_utc"], start["options"]["silence_dbfs"]) == ("2026-10-25T01:00:00.000Z", -50)


def test_a_very_deep_folder_does_not_end_the_run():
    record("in/top.wav")
    make_folder(deep := Path("in", *"d" * 1100))
    shutil.copy("in/top.wav", deep)
    try:
        assert "2 labelled" in run("segment", "in", "-o", "out").stderr
    finally:
        subprocess.run(["rm", "-rf", "in", "out"], check=True)  # Python's own removal recurses.
