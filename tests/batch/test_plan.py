import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamseg.audio.find import Input, find_inputs
from streamseg.batch.plan import output_names


def names(*paths):
    return [str(name) for name in output_names([Input(Path(path), Path(Path(path).name)) for path in paths], ".jsonl")]


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["in/x.mp3", "y.2026.wav", "z"], ["x.jsonl", "y.2026.jsonl", "z.jsonl"]),
        (["x.mp3", "x.wav", "y.wav"], ["x.mp3.jsonl", "x.wav.jsonl", "y.jsonl"]),
        (["in/a/x.mp3", "in/b/x.mp3"], ["a/x.jsonl", "b/x.jsonl"]),
        (["音" * 83 + ".mp3"], ["音" * 75 + ".jsonl"]),
        (["x.mp3", "X.mp3"], ["x.mp3.jsonl", "X.mp3~2.jsonl"]),
    ],
)
def test_namesakes_keep_what_tells_them_apart(paths, expected):
    assert names(*paths) == expected


@given(st.lists(st.from_regex(r"(a/|b/){0,2}[xX](\.mp3|\.wav|~2){0,2}", fullmatch=True), unique=True))
def test_no_two_outputs_collide(paths):
    assert len({name.casefold() for name in names(*paths)}) == len(paths)


def test_a_folder_gives_its_recordings_once_each(tmp_path):
    for name in "in/b/2.WAV", "in/1.mp3", "in/._1.mp3", "in/1.txt", "in/.trash/3.mp3", "other/4.ts", "empty/5.jpg":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "in/b/loop").symlink_to(tmp_path / "in")
    (tmp_path / "in/linked").symlink_to(tmp_path / "other")
    os.mkfifo(tmp_path / "in/pipe.wav")
    errors = []

    def places(*paths):
        return [str(entry.place) for entry in find_inputs([tmp_path / path for path in paths], errors.append)]

    assert places("in") == ["1.mp3", "b/2.WAV", "linked/4.ts"]
    assert places("other", "empty", "other/4.ts", "in/1.txt") == ["other/4.ts", "1.txt"]
    assert [str(error) for error in errors] == [f"{tmp_path}/empty: no audio or video files in this folder"]
