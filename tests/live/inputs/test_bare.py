"""MP3 and ADTS as the worker's loop decodes them."""

import numpy as np
import pytest

from streamseg.audio.convert import LIVE_BLOCK_S, Converter, convert_pending
from streamseg.audio.file import read_samples
from streamseg.grid import SAMPLE_RATE, Missing
from streamseg.live.inputs.bare import SNIFF_BYTES, BareStream, find_frames
from tests.servers import MP3_BYTES_PER_S, encoded

SHORT = ("-t", 4)
BARE = {
    "mp3": (*SHORT, "-ar", 44100, "-ac", 2, "-q:a", 5, "-write_xing", 0, "-id3v2_version", 0, "-f", "mp3"),
    "aac": (*SHORT, "-ar", 48000, "-ac", 2, "-f", "adts"),
    "mp2": (*SHORT, "-ar", 48000, "-b:a", "192k", "-f", "mp2"),
}


def decoded(codec, data, size):
    chunks = (data[at : at + size] for at in range(0, len(data), size))
    return iter(BareStream(codec, b"", lambda: next(chunks, b"")).poll, None)


@pytest.mark.parametrize("codec", BARE)
def test_frames_are_found_wherever_the_stream_is_joined(codec):
    data = encoded(*BARE[codec])
    for offset in range(0, 20_000, 1_111):
        found, start = find_frames(data[offset : offset + SNIFF_BYTES])
        assert (found, data[offset + start]) == (codec, 0xFF)


@pytest.mark.parametrize(
    ("codec", "container"), [("aac", "mpegts"), ("mp3", "mpegts"), ("mp3", "flv"), ("flac", "flac")]
)
def test_a_container_is_left_to_ffmpeg(codec, container):
    data = encoded(*SHORT, "-ar", 44100, "-c:a", codec, "-f", container)
    assert [find_frames(data[offset : offset + SNIFF_BYTES]) for offset in (0, 7_001)] == [None, None]


def test_streams_that_are_converted_together_equal_their_files(tmp_path):
    sizes = {"mp3": 3_001, "aac": 777, "mp2": 9_000}
    streams = [(codec, size) for codec, least in sizes.items() for size in (least, least + 100)]
    polls = [decoded(codec, encoded(*BARE[codec]), size) for codec, size in streams]
    converters, heard = [Converter(block_s=LIVE_BLOCK_S) for _ in streams], [[] for _ in streams]
    for _ in range(200):
        for poll, converter, blocks in zip(polls, converters, heard, strict=True):
            blocks += [block for frame in next(poll, []) for block in converter.push_frame(frame)]
            converter.resample()
        for blocks, more in zip(heard, convert_pending(converters), strict=True):
            blocks += more
    for (codec, _), blocks in zip(streams, heard, strict=True):
        (path := tmp_path / f"a.{codec}").write_bytes(encoded(*BARE[codec]))
        live = np.concatenate([block.samples for block in blocks])
        assert len(live) > 3.8 * SAMPLE_RATE
        np.testing.assert_allclose(live, read_samples(path)[: len(live)], atol=1e-4)


def test_damage_is_lost_time_of_its_own_length():
    second = MP3_BYTES_PER_S
    data = encoded()[: 2 * second] + bytes(second) + encoded()[3 * second : 5 * second]
    lost = [item for frames in decoded("mp3", data, 1_400) for item in frames if isinstance(item, Missing)]
    assert sum(gap.sample_count for gap in lost) / SAMPLE_RATE == pytest.approx(1, abs=0.08)
