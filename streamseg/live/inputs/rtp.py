"""RTSP, RTP and MPEG-TS over UDP, which FFmpeg receives itself."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from streamseg.audio.decode import decode_packets, open_container
from streamseg.audio.file import errors_naming
from streamseg.live.events import Outage, Reason, Timing
from streamseg.live.inputs.demux import LIVE_OPTIONS, audio_track, deliver_pieces
from streamseg.live.link import Link

_OPTIONS = {"rtsp_flags": "prefer_tcp", "overrun_nonfatal": "1", "protocol_whitelist": "rtsp,rtp,udp,tcp"}


def read_packets(link: Link) -> None:
    try:
        with _open(link) as container:
            if not container.streams:
                link.time_left()
            stream = audio_track(container, link.spec.track)
            link.open(Timing.LIVE)
            deliver_pieces(link, decode_packets(stream, _watched(link, container, stream)))
    except av.FFmpegError as error:
        link.time_left()  # FFmpeg has many names for its time-out.
        if isinstance(error, av.InvalidDataError) and link.spec.url.startswith("rtp:"):
            raise Outage(Reason.UNREADABLE, "RTP with a dynamic payload type needs its .sdp file") from None
        raise
    link.time_left()
    raise Outage(Reason.DISCONNECTED, "the stream has ended")


def _open(link: Link) -> InputContainer:
    scheme, separator, rest = link.spec.url.partition("://")
    url, format_name, options = f"{scheme.lower()}://{rest}", None, LIVE_OPTIONS | _OPTIONS
    if not separator:
        with errors_naming(path := Path(link.spec.url)):
            path.stat()
        url, format_name, options = f"file:{path}", "sdp", options | {"protocol_whitelist": "file,rtp,udp"}
    return open_container(url, format=format_name, container_options=options, timeout=(link.stall_s, link.stall_s))


def _watched(link: Link, container: InputContainer, stream: av.AudioStream) -> Iterator["av.Packet[Any]"]:
    """FFmpeg's time-out starts again with every packet, so video alone would keep a source alive for ever."""
    for packet in container.demux():
        if packet.size:
            link.data_at = time.monotonic()
            link.time_left()
        if packet.stream.index == stream.index:
            yield packet
