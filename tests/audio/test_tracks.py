"""Which track is heard, and when it begins."""

import numpy as np
import pytest

import streamseg
from streamseg.audio.file import read_file
from streamseg.grid import SAMPLE_RATE, Missing
from tests.audio.recordings import lay_out, piped, position_s, write_wav
from tests.support import ffmpeg, stem

SPEECH = stem("speech")[: 3 * SAMPLE_RATE]
PICTURE = "-f", "lavfi", "-i", "color=s=64x64:r=25:d=3"
SILENCE = "-f", "lavfi", "-t", 3, "-i", "anullsrc=r=16000:cl=mono"


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    return "-i", write_wav(tmp_path_factory.mktemp("speech") / "x.wav", SPEECH)


def heard(path, **options):
    """Where the speech begins, or None if there is none, and the warnings."""
    warnings = []
    samples = lay_out(read_file(path, warn=warnings.append, **options))[0]
    found_s = position_s(samples, SPEECH[SAMPLE_RATE:-SAMPLE_RATE]) - 1 if samples.std() > SPEECH.std() / 4 else None
    return found_s, [warning.partition("warning: ")[2] for warning in warnings]


@pytest.mark.parametrize(
    ("name", "marks"),
    [
        ("x.ts", ["-disposition:a:0", "visual_impaired", "-metadata:s:a", "language=eng"]),
        ("x.ts", ["-metadata:s:a:0", "language=qad", "-metadata:s:a:1", "language=fra"]),
        ("x.mkv", ["-disposition:a:0", "default+visual_impaired"]),
        ("x.mkv", ["-metadata:s:a:0", "title=Audiodeskription"]),
        ("x.mkv", ["-disposition:a:0", "comment"]),
        ("x.mp4", ["-disposition:a:0", "0", "-disposition:a:1", "default"]),
    ],
    ids=str,
)
def test_the_default_track_is_a_players_and_the_others_are_named(tmp_path, speech, name, marks):
    ffmpeg(*SILENCE, *speech, "-map", 0, "-map", 1, *marks, path := tmp_path / name)
    found_s, (warning,) = heard(path)
    assert found_s == pytest.approx(0, abs=0.05)
    assert warning.startswith("using audio track 2")
    assert "and not 1" in warning
    assert heard(path, track=1) == (None, [])


@pytest.mark.parametrize(("name", "codec"), [("x.mxf", "pcm_s24le"), ("x.mov", "pcm_s16le")])
def test_a_mono_track_for_each_channel_is_mixed_like_stereo(tmp_path, speech, name, codec):
    maps = "-map", 0, "-map", 1, "-map", 2, "-map", 1, "-map", 1
    ffmpeg(*PICTURE, *SILENCE, *speech, *maps, "-c:v", "mpeg2video", "-c:a", codec, "-ar", 48_000, tmp_path / name)
    path = tmp_path / name
    assert heard(path) == (0, ["mixing the mono tracks 1, 2, 3, 4; --track chooses one"])
    np.testing.assert_allclose(lay_out(read_file(path))[0], SPEECH, atol=0.02)
    assert [heard(path, channel=2)[0], heard(path, channel=3)[0], heard(path, track=1)[0]] == [0, None, None]
    assert heard(piped(tmp_path / "pipe", path.read_bytes()))[0] == 0


@pytest.mark.parametrize("late_s", [0, 1.5, 12])
@pytest.mark.parametrize(("name", "codec"), [("x.mkv", "aac"), ("x.mp4", "aac"), ("x.ts", "mp2"), ("y.mkv", "libopus")])
def test_sound_that_begins_after_the_picture_keeps_a_players_time(tmp_path, speech, name, codec, late_s):
    picture = "-f", "lavfi", "-i", f"color=s=64x64:r=5:d={late_s + 3}"
    ffmpeg(*picture, "-itsoffset", late_s, *speech, "-c:v", "mpeg4", "-c:a", codec, path := tmp_path / name)
    assert heard(path) == (pytest.approx(late_s, abs=0.08), [])
    gaps = [(block.reason, block.sample_count) for block in read_file(path) if isinstance(block, Missing)]
    assert gaps == [("no_audio", pytest.approx(late_s * SAMPLE_RATE, abs=1_600))] * bool(late_s)


@pytest.mark.parametrize("name", ["x.ts", "x.mkv", "x.mp4"])
def test_a_clock_that_starts_late_for_all_tracks_is_no_gap(tmp_path, speech, name):
    ffmpeg(*PICTURE, *speech, "-c:v", "mpeg4", "-c:a", "aac", "-output_ts_offset", 500, path := tmp_path / name)
    assert heard(path) == (pytest.approx(0, abs=0.08), [])


def test_another_programmes_clock_is_no_gap(tmp_path, speech):
    ffmpeg(*speech, "-output_ts_offset", 900, tmp_path / "a.ts")
    ffmpeg(*SILENCE, "-mpegts_start_pid", 999, "-mpegts_pmt_start_pid", 998, tmp_path / "b.ts")
    ffmpeg(*speech, *SILENCE, "-map", 0, "-map", 1, "-streamid", "1:999", tmp_path / "both.ts")

    def packets(name, pids):
        data = (tmp_path / name).read_bytes()
        every = (data[at : at + 188] for at in range(0, len(data), 188))
        return [packet for packet in every if int.from_bytes(packet[1:3]) & 0x1FFF in pids]

    mixed = interleaved(packets("a.ts", {256}), packets("b.ts", {999}))
    (path := tmp_path / "x.ts").write_bytes(b"".join([*packets("both.ts", {0, 4096})[:2], *mixed]))
    assert heard(path, track=1) == (pytest.approx(0, abs=0.05), [])


def interleaved(one, other):
    return [packet for pair in zip(one, other, strict=True) for packet in pair]


def test_an_edit_list_is_followed(tmp_path, speech):
    ffmpeg(*PICTURE, *speech, "-c:v", "mpeg4", "-g", 99, tmp_path / "a.mp4")
    ffmpeg("-ss", 0.8, "-i", tmp_path / "a.mp4", "-c", "copy", path := tmp_path / "x.mp4")
    assert heard(path) == (pytest.approx(-0.8, abs=0.01), [])
    assert not any(isinstance(stretch, streamseg.Gap) for stretch in streamseg.segment(path))


@pytest.mark.parametrize("name", ["x.mkv", "x.mp4", "x.avi"])
def test_sound_that_ends_before_the_picture_is_not_cut_short(tmp_path, speech, name):
    ffmpeg(
        "-f", "lavfi", "-i", "color=s=64x64:r=5:d=9", *speech, "-c:v", "mpeg4", "-c:a", "aac", path := tmp_path / name
    )
    assert heard(path)[1] == []
