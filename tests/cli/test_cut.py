import signal
import subprocess
import wave
from pathlib import Path

import numpy as np
import pytest

import streamseg
from streamseg.grid import SAMPLE_RATE
from tests.audio.recordings import encode, write_wav
from tests.servers import wait_for
from tests.support import CLIP, STREAMSEG, records, run, stem


def shape(path):
    with wave.open(str(path)) as file:
        return (
            file.getframerate(),
            file.getnchannels(),
            pytest.approx(file.getnframes() / file.getframerate(), abs=1e-3),
        )


def test_the_clips_are_those_of_the_python_api(tmp_path):
    audio = encode(tmp_path / "show.mp3", seconds=40)
    assert run("cut", audio, "-o", tmp_path / "out", "--max-length", 5, "--pad", 0.1, "--min-gap", 1).returncode == 0
    rows = records((tmp_path / "out/show.manifest.jsonl").read_text())
    clips = streamseg.select(audio, max_length_s=5, pad_s=0.1, min_gap_s=1)
    assert [(row["start"], row["end"]) for row in rows] == [(clip.start, clip.end) for clip in clips] != []
    assert [shape(tmp_path / "out" / row["audio_filepath"]) for row in rows] == [(44_100, 2, c.duration) for c in clips]


def test_a_file_name_as_output_joins_the_clips(tmp_path):
    result = run("cut", CLIP, "--labels", "music, speech_music", "-o", tmp_path / "music.wav")
    clips = streamseg.select(CLIP, ["music", "speech_music"])
    assert len(records(result.stdout)) == len(clips) > 0
    assert shape(tmp_path / "music.wav")[2] == sum(clip.duration for clip in clips)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["x.wav", "-o", "x.wav"], 2, "would be overwritten"),
        (["x.wav", "-o", "y.wma"], 2, "cannot write wma"),
        (["x.wav", "-o", "y.wav", "--labels", "silence"], 0, "nothing in it is silence"),
        (["absent.wav", "-o", "out"], 1, "absent.wav: No such file"),
    ],
)
def test_when_nothing_is_written_one_line_says_why(tmp_path, arguments, status, cause):
    audio = encode(tmp_path / "x.wav", seconds=1)
    result = run("cut", *arguments, cwd=tmp_path)
    assert (result.returncode, result.stderr.count("\n")) == (status, 1)
    assert cause in result.stderr
    assert list(tmp_path.iterdir()) == [audio]


@pytest.fixture
def archive(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in/2026").mkdir(parents=True)
    write_wav(Path("in/a.wav"), np.concatenate([stem(name)[: 8 * SAMPLE_RATE] for name in ("speech", "music")]))
    write_wav(Path("in/2026/a.wav"), stem("speech")[: 3 * SAMPLE_RATE])


def contents(folder="out"):
    return {path: path.read_bytes() for path in Path(folder).rglob("*.*") if path.is_file()}


def listed(manifest):
    return [Path(manifest).with_name(row["audio_filepath"]) for row in records(Path(manifest).read_text())]


def test_a_folder_is_mirrored_and_resumed_and_each_file_fails_alone(archive):
    Path("in/bad.mp3").write_text("not audio")
    result = run("cut", "in", "-o", "in/out", "--rate", 8_000)
    assert (result.returncode, "2 cut, 0 already done, 1 failed" in result.stderr) == (1, True)
    assert shape(*listed("in/out/2026/a.manifest.jsonl"))[:2] == (8_000, 1)
    assert "0 cut, 2 already done" in run("cut", Path("in").absolute(), "-o", "in/out", "--rate", 8_000).stderr
    listed("in/out/a.manifest.jsonl")[0].unlink()
    Path("in/2026/a.wav").write_text("broken")
    assert "1 cut, 0 already done, 2 failed" in run("cut", "in", "-o", "in/out", "--rate", 8_000).stderr
    assert listed("in/out/a.manifest.jsonl")[0].exists()
    assert not Path("in/out/2026/a.manifest.jsonl").exists()
    assert not list(Path().rglob("*.partial"))


def test_a_new_cut_replaces_only_its_own_unedited_clips(archive):
    run("cut", "in/a.wav", "-o", "out", "--max-length", 3)
    edited, *_ = listed("out/a.manifest.jsonl")
    edited.write_bytes(b"trimmed")
    run("cut", "in/a.wav", "-o", "out", "--pad", 1)
    assert set(contents()) == {edited, Path("out/a.manifest.jsonl"), *listed("out/a.manifest.jsonl")}
    before = contents()
    assert "choose another folder" in run("cut", "in/2026/a.wav", "-o", "out").stderr
    assert "a.manifest.jsonl.old-1" in run("cut", "in/a.wav", "-o", "out", "--labels", "music").stderr
    before[Path("out/a.manifest.jsonl.old-1")] = before.pop(Path("out/a.manifest.jsonl"))
    assert before.items() < contents().items()


def test_joining_spares_another_recording(archive):
    before = Path("in/2026/a.wav").read_bytes()
    assert "a.wav.edited-1" in run("cut", "in/a.wav", "-o", "in/2026/a.wav").stderr
    assert "kept as" not in run("cut", "in/a.wav", "-o", "in/2026/a.wav", "--pad", 1).stderr
    assert Path("in/2026/a.wav.edited-1").read_bytes() == before


def test_short_clips_are_left_out_only_with_a_word(archive):
    assert "1 under 5 s left out" in run("cut", "in/2026/a.wav", "-o", "out", "--min-length", 5).stderr


def test_a_pipe_gives_clips_as_they_come_and_ctrl_c_keeps_the_last(archive):
    command = [*STREAMSEG, "cut", "-", "-o", "out", "--max-length", "5"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(write_wav(Path("long.wav"), np.tile(stem("speech"), 2)).read_bytes()[:-1000])
        process.stdin.flush()
        wait_for(Path("out/stdin.manifest.jsonl").exists)
        process.send_signal(signal.SIGINT)
    rows = records(Path("out/stdin.manifest.jsonl").read_text())
    assert (process.returncode, rows[-1]["end"] > rows[0]["end"] + 5) == (0, True)
    before = contents()
    run("cut", "-", "-o", "out", input=Path("in/a.wav").read_bytes(), text=False)
    assert before.items() < contents().items()


def test_lhotse_reads_the_manifests(archive):
    lhotse = pytest.importorskip("lhotse")
    run("cut", "in/a.wav", "-o", "out", "--max-length", 3, "--rate", 16_000, "--mono")
    Path("joined.jsonl").write_text(run("cut", "in/a.wav", "-o", "joined.wav", "--max-length", 3).stdout)
    rows = zip(*map(lhotse.serialization.load_jsonl, ("out/a.manifest.jsonl", "joined.jsonl")), strict=True)
    pairs = list(rows)
    for row, part in pairs:
        clip = lhotse.Recording.from_file(Path("out", row["audio_filepath"]))
        lhotse.validate(clip, read_data=True)
        assert (clip.duration, clip.sampling_rate, clip.num_channels) == (row["duration"], 16_000, 1)
        whole = lhotse.Recording.from_file(part["audio_filepath"])
        samples = whole.load_audio(offset=part["offset"], duration=part["duration"])
        np.testing.assert_allclose(samples, clip.load_audio(), atol=2e-3)
    assert len(pairs) > 1
