"""RTSP, RTP and MPEG-TS over UDP."""

import shutil
import socket
from contextlib import ExitStack

import pytest

from streamseg.live.feed import Feed, Stopped
from streamseg.live.inputs.rtp import read_packets
from streamseg.live.spec import SourceSpec
from tests.servers import free_port, playing, rtsp_server, wait_for
from tests.support import AUDIO
from tests.watching import watching

PICTURE = ("-re", "-f", "lavfi", "-i", "color=size=64x64:rate=10")


def address(scheme):
    return f"{scheme}://127.0.0.1:{free_port(socket.SOCK_DGRAM)}"


def local(url):
    """Without this, FFmpeg would listen on every interface."""
    return f"{url}?localaddr=127.0.0.1"


def test_each_protocol_gives_its_audio(tmp_path):
    udp, rtp, dynamic, sdp = address("udp"), address("rtp"), address("rtp"), tmp_path / "air.sdp"
    two_tracks = ("-map", 0, "-map", 1, "-c:a", "mp2", "-f", "mpegts", f"{udp}?pkt_size=1316")
    with (
        playing(*two_tracks, inputs=("-re", "-i", AUDIO / "music.opus")),
        playing("-c:a", "mp2", "-f", "rtp_mpegts", rtp),
        playing("-c:a", "pcm_s24be", "-f", "rtp", "-sdp_file", sdp, dynamic),
        rtsp_server("hunter2") as rtsp,
    ):
        wait_for(lambda: sdp.exists() and "L24" in sdp.read_text())
        with watching(rtp=local(rtp), sdp=sdp, rtsp=rtsp.replace("//", "//user:hunter2@")) as sources:
            sources.add("udp", local(udp), track=2)
            sources.hear(5)
    assert [name for name, source in sources.items() if source.details or not source.is_speech] == []


def test_each_fault_has_its_reason():
    silent, mute, fading, dynamic = address("udp"), address("udp"), address("udp"), address("rtp")
    video = ("-map", 0, "-c:v", "mpeg2video", "-max_interleave_delta", 100_000, "-f", "mpegts")
    with (
        playing(*video, mute, inputs=PICTURE),
        playing("-c:a", "libopus", "-f", "rtp", "-sdp_file", "/dev/null", dynamic),
        rtsp_server("hunter2") as rtsp,
        watching(
            mute=local(mute),
            dynamic=local(dynamic),
            wrong_password=rtsp.replace("//", "//user:guess@"),
            refused=f"rtsp://127.0.0.1:{free_port()}/",
        ) as sources,
    ):
        sources.add("silent", local(silent), stall_s=2)
        with playing(*video, "-map", 1, "-af", "atrim=end=6", fading, inputs=PICTURE):
            sources.add("fading", local(fading), stall_s=4)
            sources.until(lambda: all(source.details for source in sources.values()))
    outages = {name: source.outages[0] for name, source in sources.items()}
    assert outages == {
        "mute": "no_audio",
        "dynamic": "unreadable",
        "wrong_password": "http_error",
        "refused": "refused",
        "silent": "stalled",
        "fading": "no_audio",
    }
    assert sources["fading"].heard_s
    assert ".sdp" in sources["dynamic"].details[0]
    assert "guess" not in str(sources["wrong_password"].details)


def test_a_sender_that_restarts_is_heard_again_without_an_outage(tmp_path):
    """The stall time is far beyond the test's patience, so only starting afresh can bring the audio back."""
    rtp, dynamic, codec, pid, sdp = address("rtp"), address("rtp"), address("udp"), address("udp"), tmp_path / "air.sdp"

    def senders(stack, sequence, ts_codec, first_pid):
        numbered = ("-f", "rtp", "-seq", sequence, "-sdp_file")
        for output in (
            ("-ar", 8000, "-ac", 1, "-c:a", "pcm_alaw", *numbered, tmp_path / "unused.sdp", rtp),
            ("-ar", 16000, "-c:a", "pcm_s24be", *numbered, sdp, dynamic),
            ("-c:a", ts_codec, "-f", "mpegts", f"{codec}?pkt_size=1316"),
            ("-c:a", "mp2", "-f", "mpegts", "-mpegts_start_pid", first_pid, f"{pid}?pkt_size=1316"),
        ):
            stack.enter_context(playing(*output))

    with watching() as sources:
        with ExitStack() as stack:
            senders(stack, 30_000, "mp2", 256)
            wait_for(lambda: sdp.exists() and "L24" in sdp.read_text())
            described = shutil.copy(sdp, tmp_path / "copy.sdp")
            for name, url in {"rtp": local(rtp), "sdp": described, "codec": local(codec), "pid": local(pid)}.items():
                sources.add(name, url, stall_s=600)
            sources.hear(1)
        with ExitStack() as stack:
            senders(stack, 10_000, "ac3", 300)
            sources.hear(5)
    assert [name for name, source in sources.items() if source.details] == []


def test_a_silent_port_is_reported_and_listened_to_without_a_pause():
    feed, outages = Feed(SourceSpec("fm", local(address("udp")), stall_s=0.2)), []
    feed.report = lambda outage: (outages.append(outage.reason), len(outages) == 3 and feed.stop.set())
    with feed.attempt(), pytest.raises(Stopped):
        read_packets(feed)
    assert outages == ["stalled"] * 3
