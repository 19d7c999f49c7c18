"""Lets FFmpeg take a live source apart, and delivers the audio in it."""

from collections.abc import Callable

from av.container import InputContainer

from streamseg.sources.decode import decode, open_container
from streamseg.sources.live.link import BLOCK_S, Link
from streamseg.sources.live.news import Outage, Reason

QUICK_START = {"analyzeduration": "1000000", "fpsprobesize": "0"}
"""FFmpeg would listen for up to 5 s before it gave any audio."""
_NO_PROTOCOLS = {"protocol_whitelist": "none"}
"""Bytes that turn out to be a playlist of FFmpeg's (HLS, concat, SDP) can then open nothing."""


def read_bytes(link: Link, read: Callable[[int], bytes]) -> None:
    """Deliver the audio of a byte stream, until `read` gives no more or raises."""
    feed = _Feed(read)
    options, format_name = QUICK_START | _NO_PROTOCOLS, None
    if raw := link.spec.raw:
        format_name = raw.format
        options |= {"sample_rate": str(raw.rate), "ch_layout": f"{raw.channels} channels", "probesize": "32"}
    try:
        with open_container(feed, format=format_name, container_options=options) as container:
            deliver_container(link, container)
    finally:
        if feed.error:
            raise feed.error


def deliver_container(link: Link, container: InputContainer) -> None:
    if not container.streams.audio:
        raise Outage(Reason.NO_AUDIO, "there is no audio track")
    link.deliver(decode(container, track=link.spec.track, channel=link.spec.channel, block_s=BLOCK_S))


class _Feed:
    """A file object for PyAV. An error looks like the end to FFmpeg, so that it still gives up what it holds."""

    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read = read
        self.error: Exception | None = None

    def read(self, size: int) -> bytes:
        try:
            return b"" if self.error else self._read(size)
        except Exception as error:
            self.error = error
            return b""
