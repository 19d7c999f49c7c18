import av
import numpy as np
import pytest

from streamseg.audio.file import read_samples
from streamseg.cutting.selection import Clip
from streamseg.cutting.writing import write_clips, write_joined
from streamseg.errors import InputError, UsageError
from streamseg.grid import SAMPLE_RATE
from tests.audio.recordings import damage, encode, position_s
from tests.support import records

ALL = {"track": None, "channel": None}


def clips(*times_s):
    return [Clip(round(start * SAMPLE_RATE), round(end * SAMPLE_RATE), ("speech",)) for start, end in times_s]


def load(path):
    """`(samples, channels)` as FFmpeg decodes them, and the rate."""
    with av.open(str(path)) as container:
        stream = container.streams.audio[0]
        packer = av.AudioResampler("dbl")
        parts = [packed.to_ndarray() for frame in container.decode(stream) for packed in packer.resample(frame)]
        return np.hstack(parts).reshape(-1, stream.codec_context.channels), stream.codec_context.rate


@pytest.mark.parametrize(
    ("name", "options", "kind"),
    [
        ("x.wav", [], "wav"),
        ("x.wav", ["-c:a", "pcm_f32le", "-ar", 8_000, "-ac", 1], "wav"),
        ("x.wav", ["-c:a", "pcm_s24le", "-ac", 16, "-af", "pan=hexadecagonal|c0=c0|c15=0.5*c0"], "wav"),
        ("x.flac", ["-ar", 96_000, "-ac", 6], "flac"),
        ("x.wv", ["-ac", 8, "-sample_fmt", "s16p"], "flac"),
    ],
)
def test_clips_are_the_original_samples(tmp_path, name, options, kind):
    path = encode(tmp_path / name, *options, seconds=3)
    original, rate = load(path)
    rows = records(write_clips(path, clips((0, 0.5), (0.5, 0.51), (1.3, 3)), tmp_path / "out", kind, **ALL).read_text())
    assert [(row["start"], row["duration"]) for row in rows] == [(0, 0.5), (0.5, 0.01), (1.3, 1.7)]
    for row in rows:
        samples, clip_rate = load(tmp_path / "out" / row["audio_filepath"])
        assert clip_rate == rate
        np.testing.assert_array_equal(samples, original[round(row["start"] * rate) : round(row["end"] * rate)])


def test_a_chosen_channel_is_written_alone(tmp_path):
    path = encode(tmp_path / "x.wav", "-af", "pan=stereo|c0=0.1*c0|c1=c0", seconds=3)
    write_joined(path, clips((0, 1), (2, 3)), tmp_path / "out.wav", "wav", track=None, channel=2)
    original, rate = load(path)
    np.testing.assert_array_equal(load(tmp_path / "out.wav")[0], np.delete(original, np.s_[rate : 2 * rate], 0)[:, 1:])


@pytest.mark.parametrize("kind", ["wav", "flac", "mp3", "m4a"])
def test_joining_keeps_the_clock_across_damage_and_a_change_of_format(tmp_path, kind):
    first, second = damage(encode(tmp_path / "a.mp3")), encode(tmp_path / "b.mp3", "-ar", 22_050, "-ac", 1)
    (path := tmp_path / "x.mp3").write_bytes(first.read_bytes() + second.read_bytes())
    rows = write_joined(path, clips((15, 17), (32, 35)), target := tmp_path / f"out.{kind}", kind, **ALL)
    assert [row["offset"] for row in rows] == [0, 2]
    samples, rate = load(target)
    assert (len(samples) / rate, samples.shape[1], rate) == (pytest.approx(5, abs=0.03), 2, 44_100)
    whole, joined = read_samples(path), read_samples(target)
    for row in rows:
        excerpt = whole[round(row["start"] * SAMPLE_RATE) :][: 2 * SAMPLE_RATE]
        assert position_s(joined, excerpt) == pytest.approx(row["offset"], abs=0.002)


def test_a_format_that_cannot_hold_the_audio_leaves_no_file(tmp_path):
    path = encode(tmp_path / "x.wav", "-ar", 96_000, seconds=1)
    with pytest.raises(InputError, match="mp3 cannot hold"):
        write_joined(path, clips((0, 1)), tmp_path / "out.mp3", "mp3", **ALL)
    assert list(tmp_path.iterdir()) == [path]


def test_a_new_cut_replaces_its_own_clips_and_nobody_elses(tmp_path):
    path, namesake, out = encode(tmp_path / "x.wav", seconds=3), encode(tmp_path / "x.mp3", seconds=3), tmp_path / "out"
    write_clips(path, clips((0, 1), (2, 3)), out, "wav", **ALL)
    (out / "x_mine.wav").touch()
    write_clips(path, clips((0, 2)), out, "wav", **ALL)
    with pytest.raises(UsageError, match="another folder"):
        write_clips(namesake, clips((0, 1)), out, "wav", **ALL)
    assert sorted(file.name for file in out.iterdir()) == ["x.manifest.jsonl", "x_00000000-00002000.wav", "x_mine.wav"]
