"""Gives the segments of an HLS stream to the decoder, and their dates and losses to the clock."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import cast

from streamseg.audio.chunks import Chunks
from streamseg.grid import SAMPLE_RATE, Missing
from streamseg.live.events import Dated, Outage, Reason, Timing
from streamseg.live.feed import Feed
from streamseg.live.inputs.demux import deliver_bytes
from streamseg.live.inputs.hls.follower import Fetched, Follower, Lost
from streamseg.live.inputs.hls.playlists import Media
from streamseg.live.inputs.hls.server import Server

STALL_SEGMENTS = 3
MAX_MP4_PART_S = 300.0
"""FFmpeg keeps an index of every MP4 frame that it has read, so it gets a new container this often."""


def follow_hls(feed: Feed, server: Server, media: Media, *, may_end: bool) -> None:
    """Returns only at the end of a recording."""
    if media.ended and not may_end:
        raise Outage(Reason.DISCONNECTED, "the playlist has ended")
    feed.stall_s = max(feed.stall_s, STALL_SEGMENTS * media.target_s)
    timing = Timing.RECORDED if media.ended else Timing.LIVE
    feed.open(timing, feed.stall_s)
    for kind, run in groupby(Follower(feed, server, media), type):
        if kind is Fetched:
            for track, segments in groupby(cast(Iterator[Fetched], run), lambda each: each.track):
                deliver_bytes(feed, _parts(feed, segments), track)
        elif kind is Lost:
            lost = cast(Iterator[Lost], run)
            feed.deliver(Missing(round(each.duration_s * SAMPLE_RATE), each.reason.value) for each in lost)
        else:
            feed.open(timing, feed.stall_s)
    if not media.ended:
        raise Outage(Reason.DISCONNECTED, "the playlist has ended")


def _parts(feed: Feed, segments: Iterable[Fetched]) -> Iterator[Chunks]:
    """The bytes of each run of segments that is one container."""
    breaks, length_s = 0, 0.0

    def part_of(fetched: Fetched) -> tuple[int, int, bytes]:
        nonlocal breaks, length_s
        if fetched.segment.discontinuous or (fetched.header and length_s >= MAX_MP4_PART_S):
            breaks, length_s = breaks + 1, 0.0
        length_s += fetched.segment.duration_s
        return breaks, fetched.variant, fetched.header

    return (_part(feed, run) for _, run in groupby(segments, part_of))


def _part(feed: Feed, segments: Iterator[Fetched]) -> Chunks:
    heard_s = feed.heard_s
    for index, fetched in enumerate(segments):
        # While FFmpeg is still probing it holds the earlier segments, and a date would be given to their audio.
        if fetched.segment.date is not None and (not index or feed.heard_s > heard_s):
            feed.put(Dated(fetched.segment.date))
        yield (b"" if index else fetched.header) + _without_id3(fetched.data)


def _without_id3(data: bytes) -> bytes:
    """Bare audio segments begin with tags, which would be damage in the middle of a stream."""
    at = 0
    while data.startswith(b"ID3", at) and len(size := data[at + 6 : at + 10]) == 4:
        at += 10 + (size[0] << 21 | size[1] << 14 | size[2] << 7 | size[3]) + (10 if data[at + 5] & 0x10 else 0)
    return data[at:]
