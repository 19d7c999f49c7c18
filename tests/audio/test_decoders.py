"""The pauses of speech codecs are silence, and their damage is still a gap."""

import av
import numpy as np
import pytest

from streamseg.audio.file import read_file
from streamseg.grid import SAMPLE_RATE
from tests.audio.recordings import lay_out
from tests.support import stem


@pytest.mark.parametrize(
    ("magic", "speech", "comfort_noise"),
    [
        (b"#!AMR\n", b"\x3c" + b"\x55" * 31, b"\x44" + bytes(5)),
        (b"#!AMR-WB\n", b"\x04" + b"\x55" * 17, b"\x4c" + bytes(5)),
    ],
    ids=["narrow", "wide"],
)
def test_a_pause_in_amr_is_silence(tmp_path, magic, speech, comfort_noise):
    first, joined_on = magic + speech * 50 + (comfort_noise + b"\x7c" * 7) * 25, magic + speech * 50
    (path := tmp_path / "x.amr").write_bytes(first + joined_on)
    samples, gaps = lay_out(read_file(path))
    assert (len(samples), gaps) == (6 * SAMPLE_RATE, [])
    assert not samples[2 * SAMPLE_RATE : 4 * SAMPLE_RATE].any()


def opus(path, kept):
    """Six seconds in packets of 20 ms. `kept` gives some a length in bytes; 0 leaves one out."""
    frame = av.AudioFrame.from_ndarray(np.array([stem("speech")[: 6 * SAMPLE_RATE]]), "flt", "mono")
    frame.sample_rate, frame.pts = SAMPLE_RATE, 0
    with av.open(path, "w") as container:
        stream = container.add_stream("libopus", SAMPLE_RATE, layout="mono", options={"compression_level": "0"})
        for number, whole in enumerate(stream.encode(frame) + stream.encode(None)):
            packet = av.Packet(bytes(whole)[: kept.get(number)])
            packet.stream, packet.time_base = stream, whole.time_base
            packet.pts, packet.dts, packet.duration = whole.pts, whole.dts, whole.duration
            if packet.size:
                container.mux(packet)
    samples, gaps = lay_out(read_file(path))
    return len(samples) / SAMPLE_RATE, gaps


PAUSE = [number for number in range(100, 215) if number % 21 != 99 % 21]


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        pytest.param("x.opus", dict.fromkeys(PAUSE, 1), id="empty packets in Ogg"),
        pytest.param("x.webm", dict.fromkeys(PAUSE, 1), id="empty packets"),
        pytest.param("x.webm", {number: int(number - 1 not in PAUSE) for number in PAUSE}, id="the first of each run"),
        pytest.param("x.webm", dict.fromkeys(PAUSE, 0), id="none"),
    ],
)
def test_a_pause_in_opus_is_no_damage(tmp_path, name, kept):
    assert opus(tmp_path / name, kept) == (pytest.approx(6, abs=0.03), [])


@pytest.mark.parametrize("count", [10, 60])
def test_lost_opus_packets_are_a_gap(tmp_path, count):
    gaps = opus(tmp_path / "x.webm", dict.fromkeys(range(100, 100 + count), 0))[1]
    assert gaps == [pytest.approx((2, count * 0.02), abs=0.02)]
