import os
import socket
import struct
import tracemalloc

import numpy as np
import pytest

import streamseg
from streamseg.audio.file import read_file, read_samples
from streamseg.errors import InputError
from streamseg.grid import SAMPLE_RATE
from tests.audio.recordings import damage, encode, lay_out, piped, position_s, write_wav
from tests.support import CLIP, agreement, ffmpeg, stem

WRAP_S = 2**33 // 90_000
CLIP_20_S = stem("clip")[: 20 * SAMPLE_RATE]


def read(path, **options):
    samples, gaps = lay_out(read_file(path, **options))
    return len(samples) / SAMPLE_RATE, gaps


def level_db(samples):
    return 10 * np.log10(np.mean(np.square(samples, dtype=np.float64)))


def concatenate(path, *parts):
    path.write_bytes(b"".join(part if isinstance(part, bytes) else part.read_bytes() for part in parts))
    return path


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return write_wav(tmp_path_factory.mktemp("original") / "mono.wav", CLIP_20_S)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("stereo.flac", ["-af", "pan=stereo|c0=c0|c1=c0", "-ar", 44_100]),
        ("inverted.wav", ["-af", "pan=stereo|c0=c0|c1=-1*c0"]),
        ("dead-left.wav", ["-af", "pan=stereo|c1=c0", "-c:a", "pcm_s24le", "-ar", 96_000]),
        ("centre.flac", ["-af", "pan=5.1|FC=c0", "-ar", 48_000]),
        ("everywhere.wv", ["-af", "pan=7.1|FL=c0|FR=c0|FC=c0|BL=c0|BR=c0|SL=c0|SR=c0"]),
        ("sixteen.wav", ["-af", "pan=hexadecagonal|c11=c0", "-c:a", "pcm_f64le"]),
        ("big-endian.aiff", []),
    ],
)
def test_a_lossless_copy_in_any_layout_gives_the_same_labels_and_level(original, tmp_path, name, options):
    ffmpeg("-i", original, *options, copy := tmp_path / name)
    samples = read_samples(copy)
    assert len(samples) == len(CLIP_20_S)
    assert level_db(samples - CLIP_20_S) < level_db(CLIP_20_S) - 30
    spans, expected = streamseg.segment(copy), streamseg.segment(original)
    assert agreement(spans, expected) >= 0.98
    assert spans[0].level_dbfs == pytest.approx(expected[0].level_dbfs, abs=0.5)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("x.mp3", []),
        ("x.m4a", []),
        ("x.ogg", []),
        ("x.wma", []),
        ("x.ac3", ["-ac", 6]),
        ("broadcast.wav", ["-c:a", "mp2"]),
        ("x.mpg", []),
        ("phone.wav", ["-ar", 8_000, "-ac", 1, "-c:a", "pcm_mulaw"]),
    ],
)
def test_a_lossy_copy_keeps_its_time(tmp_path, name, options):
    samples, gaps = lay_out(read_file(encode(tmp_path / name, *options)))
    assert gaps == []
    assert len(samples) / SAMPLE_RATE == pytest.approx(20, abs=0.06)
    assert position_s(samples, CLIP_20_S[17 * SAMPLE_RATE : 19 * SAMPLE_RATE]) == pytest.approx(17, abs=0.06)


def test_dts_inside_a_wav_is_not_taken_for_pcm(tmp_path):
    dts = encode(tmp_path / "x.dts", "-strict", -2, "-b:a", 1_411_200, seconds=3).read_bytes()
    words = np.frombuffer(dts, ">i2").reshape(-1, 2) / 32768
    samples = read_samples(write_wav(tmp_path / "x.wav", words, 44_100))
    assert level_db(samples) == pytest.approx(level_db(CLIP_20_S[: len(samples)]), abs=4)


def test_tracks_of_a_video_and_channels_can_be_chosen(tmp_path):
    speech, music = stem("speech")[: 2 * SAMPLE_RATE], stem("music")[: 2 * SAMPLE_RATE]
    first, second = write_wav(tmp_path / "1.wav", speech), write_wav(tmp_path / "2.wav", np.stack((speech, music), 1))
    inputs = "-f", "lavfi", "-i", "color=s=64x64:d=2", "-i", first, "-i", second
    ffmpeg(*inputs, "-map", 0, "-map", 1, "-map", 2, "-c:v", "mpeg4", "-c:a", "flac", video := tmp_path / "x.mkv")
    np.testing.assert_allclose(read_samples(video), speech, atol=1e-4)
    np.testing.assert_allclose(lay_out(read_file(video, track=2, channel=2))[0], music, atol=1e-4)
    with pytest.raises(InputError, match="no audio track 3; the input has 2"):
        read(video, track=3)
    with pytest.raises(InputError, match="no channel 2; the audio has 1"):
        read(video, channel=2)


@pytest.mark.parametrize("suffix", ["mp3", "aac", "ts", "ogg", "opus"])
def test_the_format_may_change_in_mid_file(tmp_path, suffix):
    stereo = encode(tmp_path / f"a.{suffix}", seconds=5)
    mono = encode(tmp_path / f"b.{suffix}", "-ar", 24_000, "-ac", 1, seconds=5)
    samples, gaps = lay_out(read_file(concatenate(tmp_path / f"x.{suffix}", stereo, mono, stereo)))
    assert gaps == []
    assert len(samples) / SAMPLE_RATE == pytest.approx(15, abs=0.25)
    middle = samples[5 * SAMPLE_RATE : 10 * SAMPLE_RATE]
    assert position_s(middle, CLIP_20_S[2 * SAMPLE_RATE : 4 * SAMPLE_RATE]) == pytest.approx(2, abs=0.15)


def test_ogg_chains_are_followed_whatever_their_codecs(tmp_path):
    names = "a.ogg", "b.ogg", "c.opus", "d.opus", "e.oga", "f.ogg"
    chains = [encode(tmp_path / name, seconds=3) for name in names]
    assert read(concatenate(tmp_path / "x.ogg", *chains)) == (pytest.approx(18, abs=0.1), [])


def test_the_audio_of_a_transport_stream_may_move_to_another_pid(tmp_path):
    parts = encode(tmp_path / "a.ts", seconds=10), encode(tmp_path / "b.ts", "-mpegts_start_pid", 999)
    assert read(concatenate(tmp_path / "x.ts", *parts)) == (pytest.approx(30, abs=0.15), [])


@pytest.mark.parametrize("other", [["aac"], ["ac3"], ["eac3"]], ids=str)
def test_a_transport_stream_may_change_its_codec(tmp_path, other):
    mp2, middle = encode(tmp_path / "a.ts", seconds=5), encode(tmp_path / "b.ts", "-c:a", *other, seconds=5)
    samples, gaps = lay_out(read_file(concatenate(tmp_path / "x.ts", mp2, middle, mp2)))
    assert (len(samples) / SAMPLE_RATE, sum(length_s for _, length_s in gaps)) == pytest.approx((15, 0), abs=0.4)
    heard = samples[5 * SAMPLE_RATE : 10 * SAMPLE_RATE]
    assert position_s(heard, CLIP_20_S[2 * SAMPLE_RATE : 4 * SAMPLE_RATE]) == pytest.approx(2, abs=0.3)


def test_a_change_to_latm_which_ffmpeg_cannot_follow_is_a_gap(tmp_path):
    mp2 = encode(tmp_path / "a.ts", seconds=5)
    latm = encode(tmp_path / "b.ts", "-c:a", "aac", "-mpegts_flags", "latm", seconds=5)
    assert read(concatenate(tmp_path / "x.ts", mp2, latm, mp2))[1] == [pytest.approx((5, 5), abs=0.6)]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("x.flac", []),
        ("unknown-length.flac", ["-seekable", 0]),
        ("x.m4a", []),
        ("fragments.m4a", ["-movflags", "empty_moov", "-frag_duration", 1_000_000]),
        ("x.mka", ["-c:a", "aac"]),
        ("live.webm", ["-c:a", "libvorbis", "-live", 1]),
        ("x.flv", []),
        ("x.wma", []),
        ("x.wv", []),
        ("x.caf", ["-c:a", "alac"]),
    ],
)
def test_joined_files_are_all_read(tmp_path, name, options):
    stereo = encode(tmp_path / f"a{name}", *options, seconds=3)
    mono = encode(tmp_path / f"b{name}", *options, "-ar", 22_050, "-ac", 1, seconds=3)
    path, warnings = concatenate(tmp_path / name, stereo, mono, mono, stereo), []
    assert (read(path, warn=warnings.append), warnings) == ((pytest.approx(12, abs=0.35), []), [])
    if path.suffix not in (".wv", ".caf"):
        assert (read(piped(tmp_path / "pipe", path.read_bytes()), warn=warnings.append), warnings) == (read(path), [])


def test_a_joined_file_that_cannot_be_read_is_reported(tmp_path):
    whole, warnings = encode(tmp_path / "a.m4a", seconds=3), []
    path = concatenate(tmp_path / "x.m4a", whole, whole.read_bytes()[:9_000])
    assert read(path, warn=warnings.append)[0] == pytest.approx(3, abs=0.05)
    assert warnings == [f"{path}: warning: its last 9,000 bytes, a file that was joined on, cannot be read"]


@pytest.mark.parametrize("suffix", ["mp3", "aac"])
def test_tags_between_joined_files_are_not_lost_time(tmp_path, suffix):
    part = encode(tmp_path / f"a.{suffix}", seconds=5)
    picture = np.random.default_rng(1).bytes(1 << 18)
    id3v1, id3v2 = b"TAG" + b"Title".ljust(125), b"ID3\3\0\0" + bytes([0, 16, 0, 0]) + picture
    path = concatenate(tmp_path / f"x.{suffix}", part, id3v2, part, id3v1, id3v2, part, id3v1)
    assert read(path) == (pytest.approx(15, abs=0.2), [])


@pytest.mark.parametrize("kind", ["zeros", "garbage"])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("x.mp3", []),
        ("variable.mp3", ["-q:a", 4]),
        ("x.ac3", []),
        ("broadcast.wav", ["-c:a", "mp2"]),
        ("x.aac", []),
        ("x.m4a", []),
        ("x.ogg", []),
        ("x.opus", ["-b:a", "256k"]),
        ("x.flac", []),
        ("x.ts", []),
        ("aac.ts", ["-c:a", "aac"]),
        ("x.mka", ["-c:a", "aac", "-cluster_time_limit", 500]),
    ],
)
def test_damage_is_one_gap_and_later_audio_keeps_its_time(tmp_path, name, options, kind):
    path = encode(tmp_path / name, *options)
    clean = read_samples(path)
    samples, gaps = lay_out(read_file(damage(path, kind)))
    assert gaps == [pytest.approx((8, 3.5), abs=2)]
    for at_s in gaps[0][0] - 0.8, 17:
        excerpt = samples[round(at_s * SAMPLE_RATE) :][: SAMPLE_RATE // 2]
        nearby = clean[round((at_s - 1) * SAMPLE_RATE) :][: 3 * SAMPLE_RATE]
        assert position_s(nearby, excerpt) == pytest.approx(1, abs=0.1 if name == "x.aac" else 0.05)


@pytest.mark.parametrize("suffix", ["mp3", "m4a"])
def test_many_small_faults_do_not_add_up_to_a_wrong_clock(tmp_path, suffix):
    path = encode(tmp_path / f"x.{suffix}")
    for start in np.linspace(0.05, 0.9, 20):
        damage(path, "garbage", start, 0.003).replace(path)
    duration_s, gaps = read(path)
    assert len(gaps) >= 15
    assert duration_s == pytest.approx(20, abs=0.1)


@pytest.mark.parametrize(("name", "start"), [("x.m4a", 0.0002), ("x.opus", 0.01), ("x.ogg", 0.04)])
def test_damage_at_the_very_start_is_a_gap_too(tmp_path, name, start):
    duration_s, gaps = read(damage(encode(tmp_path / name), start=start))
    assert gaps == [(0, pytest.approx(4, abs=1.2))]
    assert duration_s == pytest.approx(20, abs=0.1)


def test_the_dump_of_a_live_ogg_stream_starts_at_its_first_sample(tmp_path):
    pages = [b"OggS" + page for page in encode(tmp_path / "a.opus").read_bytes().split(b"OggS")[1:]]
    assert read(concatenate(tmp_path / "x.opus", *pages[:2], *pages[7:])) == (pytest.approx(15, abs=0.1), [])


@pytest.mark.parametrize(
    ("starts_s", "gaps"),
    [
        pytest.param((0, 305), [(5, 300)], id="five minutes"),
        pytest.param((0, 60_005), [(5, 60_000)], id="many hours"),
        pytest.param((0, 0), [], id="a restart"),
        pytest.param((60_000, 0), [], id="a restart after many hours"),
        pytest.param((WRAP_S - 4, WRAP_S + 1), [], id="the wrap"),
        pytest.param((WRAP_S - 100, WRAP_S + 25), [(5, 120)], id="a loss across the wrap"),
    ],
)
def test_a_timestamp_jump_is_a_gap_unless_it_is_a_restart_or_a_wrap(tmp_path, starts_s, gaps):
    parts = [encode(tmp_path / f"{at}.ts", "-output_ts_offset", at, seconds=5) for at in starts_s]
    found = streamseg.segment(concatenate(tmp_path / "x.ts", *parts))
    assert [(gap.start, gap.duration) for gap in found if isinstance(gap, streamseg.Gap)] == [
        pytest.approx(gap, abs=0.1) for gap in gaps
    ]


def test_a_jump_of_hours_in_matroska_is_a_gap(tmp_path):
    path = encode(tmp_path / "x.mka", "-c:a", "flac", "-af", "atrim=0:6,asetpts='PTS+gte(T,3)*7200/TB'", seconds=9_000)
    (gap,) = (stretch for stretch in streamseg.segment(path) if isinstance(stretch, streamseg.Gap))
    assert (gap.start, gap.duration) == pytest.approx((3, 7_200), abs=0.2)


SAY_THEIR_LENGTH = [
    *[(f"x.{suffix}", []) for suffix in ("wav", "aiff", "w64", "au", "mp3", "flac", "ogg", "mka", "wma", "avi", "flv")],
    ("x.m4a", ["-movflags", "faststart"]),
    ("fragments.m4a", ["-movflags", "empty_moov", "-frag_duration", 1_000_000]),
]


@pytest.mark.parametrize(("name", "options"), [*SAY_THEIR_LENGTH, ("x.aac", []), ("x.ts", [])])
def test_a_truncated_file_gives_what_it_holds_and_a_warning(tmp_path, name, options):
    path, warnings = encode(tmp_path / name, *options, seconds=9), []
    assert (read(path, warn=warnings.append), warnings) == ((pytest.approx(9, abs=0.1), []), [])
    data = path.read_bytes()
    duration_s, gaps = read(concatenate(path, data[: len(data) // 2 + 1]), warn=warnings.append)
    assert duration_s == pytest.approx(4.5, abs=1.2)
    assert sum(length_s for _, length_s in gaps) < 0.2
    assert ["cut short" in warning for warning in warnings] == [True] * ((name, options) in SAY_THEIR_LENGTH)


@pytest.mark.parametrize("name", ["x.ts", "x.aac", "x.mpg", "x.opus", "x.flac"])
def test_a_tail_that_cannot_be_read_is_reported(tmp_path, name):
    path, warnings = damage(encode(tmp_path / name, seconds=9), start=0.5, share=0.5), []
    assert read(path, warn=warnings.append)[0] == pytest.approx(4.5, abs=1.2)
    assert [warning.startswith(f"{path}: warning: ") for warning in warnings] == [True]


def test_python_callers_get_warnings_through_logging(tmp_path, caplog):
    data = encode(tmp_path / "x.flac", seconds=4).read_bytes()
    streamseg.segment(concatenate(tmp_path / "x.flac", data[: len(data) // 2]))
    assert "x.flac: warning: it may be cut short" in caplog.text


def test_an_mp4_that_was_never_closed_says_so(tmp_path):
    with pytest.raises(InputError, match="no index: it is cut short, or was never closed"):
        read(concatenate(tmp_path / "x.m4a", encode(tmp_path / "a.m4a", seconds=2).read_bytes()[:9_000]))


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        *[(suffix, ["-f", "mulaw"]) for suffix in ("ul", "ULAW")],
        *[(suffix, ["-f", "alaw"]) for suffix in ("al", "alaw")],
        ("sln", ["-f", "s16le"]),
        ("sln16", ["-f", "s16le", "-ar", 16_000]),
        ("g722", ["-ar", 16_000]),
        ("gsm", []),
        ("ulaw", ["-f", "wav", "-ar", 16_000]),
    ],
)
def test_telephone_files_are_read_at_their_usual_rate_unless_they_have_a_header(tmp_path, suffix, options):
    samples = read_samples(encode(tmp_path / f"x.{suffix}", "-ar", 8_000, "-ac", 1, *options, seconds=3))
    assert len(samples) == 3 * SAMPLE_RATE
    assert position_s(samples, CLIP_20_S[2 * SAMPLE_RATE : 40_000]) == pytest.approx(2, abs=0.005)


@pytest.mark.parametrize("name", ["x.ogg", "x.wav", "x.flac", "x.mka"])
def test_tags_need_not_be_utf8(tmp_path, name):
    path = encode(tmp_path / name, "-metadata", os.fsdecode(b"title=caf\xe9 \xff"), seconds=1)
    assert b"caf\xe9 \xff" in path.read_bytes()
    assert read(path) == (pytest.approx(1, abs=0.05), [])


@pytest.mark.parametrize("name", ["pipe:0", "concat:a|b.wav", "100%d.wav", "a\nb ?#.wav", os.fsdecode(b"caf\xe9.wav")])
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    assert read(write_wav(tmp_path / name, CLIP_20_S[:SAMPLE_RATE]).relative_to(tmp_path)) == (1, [])


@pytest.mark.parametrize(("count", "rate"), [(0, 16_000), (1, 16_000), (30, 48_000), (700, 16_000)])
def test_a_file_shorter_than_a_frame_is_tiled_exactly(tmp_path, count, rate):
    spans = streamseg.segment(write_wav(tmp_path / "x.wav", CLIP_20_S[9_000 : 9_000 + count], rate))
    assert [(span.start, span.end) for span in spans] == [(0, count / rate)][:count]


def test_digital_zeros_are_silence(tmp_path):
    (span,) = streamseg.segment(write_wav(tmp_path / "x.wav", np.zeros((3 * 44_100, 2)), 44_100))
    assert (span.label, span.end, span.level_dbfs) == ("silence", 3, -120)


def test_samples_that_are_not_finite_are_one_gap_and_spoil_nothing_else(tmp_path):
    samples = stem("clip").copy()
    samples[5 * SAMPLE_RATE : 40 * SAMPLE_RATE] = np.nan
    samples[45 * SAMPLE_RATE] = np.inf
    header = struct.pack(">4s5I", b".snd", 24, samples.nbytes, 6, SAMPLE_RATE, 1)
    found = streamseg.segment(concatenate(tmp_path / "x.au", header, samples.astype(">f4").tobytes()))
    assert [(gap.start, gap.end) for gap in found if isinstance(gap, streamseg.Gap)] == [(5, 40)]
    assert all(span.level_dbfs < 0 < span.confidence for span in found if isinstance(span, streamseg.Span))


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "No such file"), (b"", "empty"), (b"<html>Not found</html>\n" * 99, "not audio|cannot be decoded")],
)
@pytest.mark.parametrize("name", ["x.mp3", "x.wav", "x.flac", "x.aac"])
def test_an_unreadable_file_is_named_with_the_cause(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*({cause})"):
        read(tmp_path / name)


def test_a_video_without_sound_says_so(tmp_path):
    ffmpeg("-f", "lavfi", "-i", "color=s=64x64:d=1", "-c:v", "mpeg4", tmp_path / "x.mp4")
    with pytest.raises(InputError, match="no audio track"):
        read(tmp_path / "x.mp4")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("x.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\nhttp://127.0.0.1:{port}/a.ts\n#EXT-X-ENDLIST\n"),
        ("x.m3u8", "#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1\nhttp://127.0.0.1:{port}/a.m3u8\n"),
        ("x.mp3", "ffconcat version 1.0\nfile http://127.0.0.1:{port}/a.mp3\n"),
    ],
)
def test_a_local_file_causes_no_network_request(tmp_path, name, text):
    with socket.create_server(("127.0.0.1", 0)) as server:
        (tmp_path / name).write_text(text.format(port=server.getsockname()[1]))
        with pytest.raises(InputError, match=name):
            read(tmp_path / name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_local_playlist_that_was_never_closed_is_read_whole(tmp_path):
    encode(tmp_path / "x.m3u8", "-hls_time", 1, "-hls_list_size", 0, "-hls_flags", "omit_endlist")
    assert read(tmp_path / "x.m3u8") == (pytest.approx(20, abs=0.1), [])


def test_a_pipe_can_be_read(tmp_path):
    pipe = piped(tmp_path / "pipe", CLIP.read_bytes())
    np.testing.assert_array_equal(read_samples(pipe), stem("clip"))


@pytest.mark.parametrize("names", [["a.m4a"], ["a.ogg", "b.opus"], ["a.wav", "b.aiff"]], ids=str)
def test_a_pipe_gives_what_the_file_would(tmp_path, names):
    data = b"".join(encode(tmp_path / name, seconds=6).read_bytes() for name in names)
    assert read(piped(tmp_path / "pipe", data)) == (pytest.approx(6 * len(names), abs=0.05), [])


def test_memory_does_not_grow_with_the_length(tmp_path):
    blocks = read_file(write_wav(tmp_path / "x.wav", np.tile(stem("clip"), 12)))
    next(blocks)
    tracemalloc.start()
    count = sum(len(block.samples) for block in blocks)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < count
