"""Decoding as a live source uses it: from a stream that cannot seek."""

import io
from itertools import chain, repeat
from types import SimpleNamespace

import av
import pytest

from streamseg.audio.convert import convert
from streamseg.audio.decode import decode, decode_packets, open_container
from streamseg.errors import InputError
from streamseg.grid import SAMPLE_RATE
from tests.audio.recordings import damage, encode, lay_out


def live(data):
    return open_container(SimpleNamespace(read=io.BytesIO(data).read))


def decode_from(container, packets):
    stream = container.streams.audio[0]
    return convert(decode_packets(stream, packets(stream)), channel=None, block_s=25)


def test_blocks_come_at_the_pace_asked_for(tmp_path):
    with live(encode(tmp_path / "x.mp3").read_bytes()) as container:
        lengths_s = [len(block.samples) / SAMPLE_RATE for block in decode(container, block_s=0.2)]
    assert sum(lengths_s) == pytest.approx(20, abs=0.1)
    assert max(lengths_s) <= 0.3


def test_damage_is_a_gap_of_its_own_length(tmp_path):
    with live(damage(encode(tmp_path / "x.mp3"), "garbage").read_bytes()) as container:
        assert lay_out(decode(container, block_s=0.2))[1] == [pytest.approx((8, 3), abs=0.1)]


def test_joining_in_mid_frame_is_no_gap(tmp_path):
    with live(encode(tmp_path / "x.mp3").read_bytes()[10_001:]) as container:
        assert lay_out(decode(container, block_s=0.2))[1] == []


def test_an_encoder_restart_with_a_later_clock_is_no_gap(tmp_path):
    parts = [encode(tmp_path / f"{at}.ts", "-output_ts_offset", at, seconds=5).read_bytes() for at in (0, 600)]
    with live(b"".join(parts)) as container:
        samples, gaps = lay_out(decode(container, block_s=0.2))
    assert (len(samples) / SAMPLE_RATE, gaps) == (pytest.approx(10, abs=0.1), [])


def test_an_error_comes_after_all_the_audio_before_it(tmp_path):
    def packets(stream):
        yield from stream.container.demux(stream)
        raise InputError("stalled")

    blocks = []
    with (
        live(encode(tmp_path / "x.flac", seconds=1).read_bytes()) as container,
        pytest.raises(InputError, match="stalled"),
    ):
        blocks.extend(decode_from(container, packets))
    assert len(lay_out(blocks)[0]) == SAMPLE_RATE


def test_a_stream_that_has_turned_to_garbage_is_given_up(tmp_path):
    def packets(stream):
        return chain((packet for packet in stream.container.demux(stream) if packet.size), repeat(av.Packet(b"?" * 99)))

    with (
        live(encode(tmp_path / "x.mp3", seconds=1).read_bytes()) as container,
        pytest.raises(InputError, match="decoded"),
    ):
        list(decode_from(container, packets))
