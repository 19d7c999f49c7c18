"""`train`, and `classify` with what it makes."""

import json
import re
import shutil
import wave
from pathlib import Path

import numpy as np
import pytest

import streamseg
from tests.support import CLIP, agreement, cells, records, run, stem

CLASSES = {"voice": "speech", "band & co": "music", "río": "noise"}


def write(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        file.writeframes((np.clip(samples, -1, 1) * 32_767).astype("<i2").tobytes())
    return path


def piece(name, start_s, length_s=3):
    return stem(name)[int(start_s * 16_000) : int((start_s + length_s) * 16_000)]


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    root = tmp_path_factory.mktemp("clips")
    for label, name in CLASSES.items():
        for start_s in (0, 7, 14, 21, 28, 35):
            write(root / "train" / label / f"{start_s}.wav", piece(name, start_s))
        write(root / "test" / label / "new.wav", piece(name, 17, 4))
    return root


@pytest.fixture(scope="module")
def trained(clips):
    return clips / "own.model", run("train", clips / "train", "--backend", "ape", "-o", clips / "own.model", check=True)


def test_class_folders_give_a_model_and_a_held_out_score(trained):
    path, result = trained
    assert streamseg.load_model(path).classes == tuple(sorted(CLASSES))
    count, accuracy = re.search(r"\nall +(\d+) +([\d.]+)%", result.stdout).groups()
    assert 4 <= int(count) <= 5
    assert float(accuracy) >= 75


def test_the_same_seed_gives_the_same_file(clips, trained, tmp_path):
    mine = Path(shutil.make_archive(tmp_path / "own", "zip", CLIP.parent)).rename(tmp_path / "own.model").read_bytes()
    run("train", clips / "train", "-o", tmp_path / "own.model", check=True)
    assert (tmp_path / "own.model.edited-1").read_bytes() == mine
    assert (tmp_path / "own.model").read_bytes() == trained[0].read_bytes()


def test_classify_labels_each_file_and_goes_on_after_a_bad_one(clips, trained, tmp_path):
    (tmp_path / "bad.wav").write_text("not audio")
    quiet, padded = write(tmp_path / "quiet.wav", np.zeros(8000)), tmp_path / "padded.wav"
    write(padded, np.pad(piece("noise", 17), 160_000))
    result = run("classify", tmp_path / "bad.wav", quiet, padded, clips / "test", "--model", trained[0])
    found = records(result.stdout)
    assert found[0] == {"file": str(quiet), "label": "silence", "confidence": 1}
    assert [record["label"] for record in found[1:]] == ["río", *sorted(CLASSES)]
    assert all(0.5 < record["confidence"] <= 1 for record in found)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "bad.wav" in result.stderr


def test_classify_with_a_broadcast_model_gives_the_longest_label(tmp_path):
    path = write(tmp_path / "mixed.wav", np.concatenate((piece("speech", 0, 8), piece("music", 0, 14))))
    (record,) = records(run("classify", path).stdout)
    assert record["label"] == "music"
    assert 0.3 < record["confidence"] < 0.7
    assert streamseg.classify(str(path), model="bdasvm") == ("music", pytest.approx(record["confidence"], abs=1e-3))


def test_segment_listen_and_evaluate_use_the_new_classes(clips, trained, tmp_path):
    path = write(tmp_path / "all.wav", np.concatenate([piece(name, 17, 4) for name in CLASSES.values()]))
    timeline = records(run("segment", path, "--model", trained[0]).stdout)
    assert cells(timeline)[20::40] == list(CLASSES)
    assert agreement(timeline, records(run("listen", path, "--speed", 100, "--model", trained[0]).stdout)) > 0.99
    assert (
        json.loads(run("evaluate", clips / "test", "--model", trained[0], "--format", "json").stdout)["accuracy"] > 0.9
    )


@pytest.mark.parametrize("features", ["mfcc", "csf", "learned"])
def test_each_front_end_learns_from_one_recording_for_each_class(tmp_path, features):
    for name in ("speech", "noise"):
        write(tmp_path / "data" / name / "only.wav", piece(name, 0, 8))
    result = run("train", tmp_path / "data", "--features", features, "-o", tmp_path / "m.model", check=True)
    assert "has one recording" in result.stderr
    model = streamseg.load_model(tmp_path / "m.model")
    assert model.features.kind == features
    for name in model.classes:
        assert cells(streamseg.segment(piece(name, 8, 4), sample_rate=16_000, model=model)).count(name) > 30


def test_an_unreadable_clip_is_named_and_the_rest_is_learned(clips, tmp_path):
    shutil.copytree(clips / "test", tmp_path / "data")
    (tmp_path / "data" / "voice" / "bad.mp3").write_text("not audio")
    result = run("train", tmp_path / "data", "-o", tmp_path / "m.model")
    assert (result.returncode, (tmp_path / "m.model").exists()) == (1, True)
    assert "bad.mp3" in result.stderr


@pytest.mark.parametrize(
    ("lengths_s", "options", "status", "message"),
    [
        ({"a/1": 3, "b/1": 0.5}, [], 1, "b: too little audio for a class: 0.5 s"),
        ({"a/1": 3}, [], 1, "needs 2 to 200 class folders"),
        ({"a/1": 3, "silence/1": 3}, [], 1, "silence is decided by level"),
        ({"1": 3}, [], 1, "found no labels"),
        ({"a/1": 3, "b/1": 3}, ["--backend", "bdasvm"], 2, "use --backend ape"),
        ({"music/1": 3}, ["--backend", "bdasvm"], 1, "music: too little audio to train on"),
        ({"music/1": 3}, ["--backend", "bdasvm", "--features", "mfcc"], 2, "--features must be learned"),
    ],
)
def test_unusable_data_is_refused_with_the_cause(tmp_path, lengths_s, options, status, message):
    for name, length_s in lengths_s.items():
        write(tmp_path / f"{name}.wav", piece("noise", 1, length_s))
    result = run("train", tmp_path, *options, "-o", tmp_path / "m.model")
    assert (result.returncode, (tmp_path / "m.model").exists()) == (status, False)
    assert message in result.stderr.splitlines()[-1]


def test_a_class_folder_without_audio_is_named(clips, tmp_path):
    shutil.copytree(clips / "test", tmp_path / "data")
    (tmp_path / "data" / "jingles").mkdir()
    assert "jingles: left out, since it has no audio" in run("train", tmp_path / "data", "-o", tmp_path / "m").stderr


def test_the_output_neither_replaces_audio_nor_hides_behind_a_shipped_name(clips, tmp_path):
    assert run("train", clips / "train", "-o", "ape", cwd=tmp_path).returncode == 2
    path = shutil.copy(CLIP, tmp_path)
    assert run("train", clips / "train", "-o", path).returncode == 2
    assert CLIP.read_bytes() == (tmp_path / CLIP.name).read_bytes()


@pytest.mark.parametrize("backend", ["bdasvm", "ape"])
def test_adapting_learns_a_station_and_keeps_the_classes_that_it_lacks(tmp_path, backend):
    """This station's line buzzes, and its people want speech on that line called plain speech."""
    buzz = 0.02 * np.sign(np.sin(2 * np.pi * 150 / 16_000 * np.arange(len(stem("speech")))))
    voice = (stem("speech") + buzz).astype(np.float32)
    write(tmp_path / "data" / "show.wav", np.concatenate((voice[:480_000], piece("noise", 0, 2))))
    (tmp_path / "data" / "show.csv").write_text("Start;End;Label\r\n0;30,0;Speech\r\n30,0;32;Noise\r\n")
    result = run("train", tmp_path / "data", "--backend", backend, "-o", tmp_path / "fm1.model", check=True)
    assert "show.csv: too little audio of noise" in result.stderr
    old, new = map(float, re.search(r"recall of speech +([\d.]+)% +([\d.]+)%", result.stdout).groups())
    assert old + 20 < new
    model = streamseg.load_model(tmp_path / "fm1.model")
    assert (model.name, model.backend.kind) == ("fm1", backend)
    before, after = (cells(streamseg.segment(voice[480_000:], sample_rate=16_000, model=m)) for m in (backend, model))
    assert after.count("speech") > before.count("speech") + 20
    assert agreement(streamseg.segment(CLIP, model=model), streamseg.segment(CLIP, model=backend)) > 0.85
    # This lesson moves the line between speech and speech_noise for other noises too. All else must stay.
    new, old = (np.char.replace(cells(streamseg.segment(CLIP, model=m)), "_noise", "") for m in (model, backend))
    assert np.mean(new == old) > 0.95
    noisy = cells(streamseg.segment(piece("speech", 0, 10) + piece("noise", 0, 10), sample_rate=16_000, model=model))
    assert noisy.count("speech_noise") > 0.85 * len(noisy)


def test_a_stem_manifest_gives_a_broadcast_model(tmp_path):
    rows = [(f"{kind}{half}.wav", kind, half) for kind in CLASSES.values() for half in (0, 1)]
    for name, kind, half in rows:
        write(tmp_path / name, piece(kind, 20 * half, 20))
    (tmp_path / "manifest.csv").write_text("path,kind\n" + "".join(f"{name},{kind}\n" for name, kind, _ in rows))
    options = "--backend", "ape", "--features", "classic", "--hours", 0.05
    run("train", tmp_path, *options, "-o", tmp_path / "m.model", check=True)
    model = streamseg.load_model(tmp_path / "m.model")
    assert (model.classes, model.features.kind) == (streamseg.load_model().classes, "classic")
    for kind in ("speech", "music"):
        assert streamseg.classify(tmp_path / f"{kind}0.wav", model=model)[0].startswith(kind)
