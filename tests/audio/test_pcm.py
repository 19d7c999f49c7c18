"""WAV and its relatives give all their audio and nothing else, whatever their headers state."""

import struct
import subprocess
from itertools import chain, pairwise, repeat

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamseg.audio.file import read_file, read_frames
from streamseg.audio.parts import split_parts
from streamseg.grid import SAMPLE_RATE
from tests.audio.recordings import encode, lay_out, piped, write_wav
from tests.support import ffmpeg, need, stem

VOICE = (stem("speech")[SAMPLE_RATE : 2 * SAMPLE_RATE] * 32768).astype("<i2")
DATA = VOICE.tobytes()
PICTURE = np.random.default_rng(0).bytes(1 << 14)
ID3 = b"ID3\3\0\0" + bytes([0, 1, 0, 0]) + PICTURE


def chunk(name, body):
    return name + struct.pack("<I", len(body)) + body + bytes(len(body) % 2)


def header(stated, channels=1):
    fmt = struct.pack("<HHIIHH", 1, channels, SAMPLE_RATE, 2 * channels * SAMPLE_RATE, 2 * channels, 16)
    sizes = [struct.pack("<I", size % 2**32) for size in (stated + 36, stated)]
    return b"RIFF" + sizes[0] + b"WAVE" + chunk(b"fmt ", fmt) + b"data" + sizes[1]


@pytest.fixture(params=["file", "pipe"])
def read(request, tmp_path):
    def read(data):
        path, warnings = tmp_path / "x", []
        piped(path, data) if request.param == "pipe" else path.write_bytes(data)
        samples, gaps = lay_out(read_file(path, warn=warnings.append))
        assert gaps == []
        return samples, warnings

    return read


def assert_voice(found, times=1):
    samples, warnings = found
    assert warnings == []
    np.testing.assert_allclose(samples, np.tile(VOICE, times) / 32768, atol=1e-3)


@pytest.mark.parametrize("tags", [b"", chunk(b"LIST", b"INFOINAM\2\0\0\0a\0"), chunk(b"id3 ", ID3)], ids=len)
@pytest.mark.parametrize("stated", [0, 6_400, len(DATA), 0x7FFF_F000, 0x8000_0000, 0xFFFF_FFFF], ids=hex)
def test_all_the_audio_is_read_and_no_tag(read, stated, tags):
    assert_voice(read((header(stated) + DATA + tags) * 2), times=2)


@pytest.mark.parametrize(
    "tail",
    [ID3, b"TAG" + b"x" * 125, chunk(b"_PMX", b"odd") + chunk(b"cue ", PICTURE), chunk(b"id3 ", ID3)[:999], bytes(512)],
    ids=["id3v2", "id3v1", "chunks", "a tag cut short", "padding"],
)
def test_what_follows_a_right_length_is_no_sound(read, tail):
    assert_voice(read(header(len(DATA)) + DATA + tail))


@pytest.mark.parametrize("after", [bytes(32_000), b"UUUU" * 8_000, b"abcd\x10\0\0\0" + DATA[8:]], ids=range(3))
def test_audio_that_looks_like_padding_or_a_chunk_is_audio(read, after):
    assert len(read(header(len(DATA)) + DATA + after)[0]) == 2 * SAMPLE_RATE


def test_a_part_that_is_cut_short_is_reported_and_the_next_may_differ(read):
    samples, (warning,) = read(header(3 * len(DATA)) + DATA + header(2 * len(DATA), 2) + VOICE.repeat(2).tobytes())
    assert_voice((samples, []), times=2)
    assert "cut short: it holds 64,000 bytes of audio less" in warning


@pytest.fixture(
    scope="module",
    params=[
        ("x.wav", "-rf64", "always"),
        ("x.wav", "-c:a", "pcm_s24le", "-write_bext", 1),
        ("x.aiff", "-write_id3v2", 1, "-metadata", "title=x"),
        ("x.w64",),
        ("x.caf",),
        ("x.au", "-c:a", "pcm_s24be"),
    ],
    ids=str,
)
def relative(request, tmp_path_factory):
    """The voice in one of WAV's relatives, and its samples' bytes."""
    folder, (name, *options) = tmp_path_factory.mktemp("relative"), request.param
    ffmpeg("-i", write_wav(folder / "voice.wav", VOICE / 32768), *options, folder / name)
    ffmpeg("-i", folder / name, "-c", "copy", "-f", "data", "-map", 0, folder / "samples")
    return (folder / name).read_bytes(), (folder / "samples").read_bytes()


def test_relatives_may_be_joined(read, relative):
    assert_voice(read(relative[0] * 3), times=3)


def test_relatives_may_have_a_stale_length(read, relative):
    whole, samples = relative
    assert_voice(read(whole.replace(samples, samples * 3)), times=3)


@pytest.mark.parametrize("kind", ["wav", "aiff", "au", "w64", "caf"])
def test_what_sox_writes_to_a_pipe(read, kind):
    raw = "-t", "raw", "-r", str(SAMPLE_RATE), "-e", "signed", "-b", "16", "-L", "-c", "1", "-"
    assert_voice(read(subprocess.run([need("sox"), *raw, "-t", kind, "-"], input=DATA, capture_output=True).stdout))


def test_compressed_audio_may_have_a_stale_length(read, tmp_path):
    data = encode(tmp_path / "mp2.wav", "-c:a", "mp2", seconds=3).read_bytes()
    at = data.index(b"data") + 4
    samples, warnings = read(data[:at] + struct.pack("<I", 9_999) + data[at + 4 :])
    assert (len(samples) / SAMPLE_RATE, warnings) == (pytest.approx(3, abs=0.05), [])


@given(st.lists(st.integers(0, 1_000), max_size=40))
def test_any_chunking_gives_the_same_parts(cuts):
    data = header(100) + DATA[:300] + header(200) + DATA[:200] + chunk(b"LIST", b"INFO") + header(0) + DATA[:50]
    chunks = (data[start:end] for start, end in pairwise([0, *sorted(cuts), len(data)]))
    assert [b"".join(part)[44:] for part in split_parts(chunks)] == [DATA[:300], DATA[:200], DATA[:50]]


def test_a_length_that_wrapped_at_4_gib(tmp_path):
    channels, size = 8, (1 << 32) + 32_000
    with (path := tmp_path / "sparse.wav").open("wb") as file:
        file.write(header(size, channels))
        file.seek(size, 1)
        file.write(chunk(b"levl", PICTURE))
    assert sum(frame.samples for frame in read_frames(path, None)) == size // (2 * channels)


def test_an_aiff_of_over_4_gib_goes_on_after_a_whole_frame():
    comm = b"COMM" + struct.pack(">IHIH", 18, 2, 0, 24) + bytes.fromhex("400ebb80000000000000")
    head = b"FORM\0\0\0\0AIFF" + comm + b"SSND" + bytes(12)
    parts = split_parts(chain([head], repeat(bytes(6 << 20), 700)))
    first, second = (sum(map(len, part)) - len(head) for part in parts)
    assert (first + second, first % 6, first < 1 << 32) == (700 * 6 << 20, 0, True)
