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
from streamseg.live.feed import Feed
from streamseg.live.inputs.demux import LIVE_OPTIONS, audio_track, deliver_frames

_OPTIONS = {"rtsp_flags": "prefer_tcp", "overrun_nonfatal": "1", "protocol_whitelist": "rtsp,rtp,udp,tcp"}


def read_packets(feed: Feed) -> None:
    try:
        with _open(feed) as container:
            if not container.streams:
                feed.time_left()
            stream = audio_track(container, feed.spec.track)
            feed.open(Timing.LIVE)
            deliver_frames(feed, decode_packets(stream, _watched(feed, container, stream)))
    except av.FFmpegError as error:
        feed.time_left()  # FFmpeg has many names for its time-out.
        if isinstance(error, av.InvalidDataError) and feed.spec.url.startswith("rtp:"):
            raise Outage(Reason.UNREADABLE, "RTP with a dynamic payload type needs its .sdp file") from None
        raise
    feed.time_left()
    raise Outage(Reason.DISCONNECTED, "the stream has ended")


def _open(feed: Feed) -> InputContainer:
    scheme, separator, rest = feed.spec.url.partition("://")
    url, format_name, options = f"{scheme.lower()}://{rest}", None, LIVE_OPTIONS | _OPTIONS
    if not separator:
        with errors_naming(path := Path(feed.spec.url)):
            path.stat()
        url, format_name, options = f"file:{path}", "sdp", options | {"protocol_whitelist": "file,rtp,udp"}
    return open_container(url, format=format_name, container_options=options, timeout=(feed.stall_s, feed.stall_s))


def _watched(feed: Feed, container: InputContainer, stream: av.AudioStream) -> Iterator["av.Packet[Any]"]:
    """FFmpeg's time-out starts again with every packet, so video alone would keep a source alive for ever."""
    for packet in container.demux():
        if packet.size:
            feed.data_at = time.monotonic()
            feed.time_left()
        if packet.stream.index == stream.index:
            yield packet
