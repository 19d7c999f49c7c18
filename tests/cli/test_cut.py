import wave

import pytest

import streamseg
from tests.audio.recordings import encode
from tests.support import CLIP, records, run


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
