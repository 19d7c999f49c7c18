"""Follows an HLS media playlist.

FFmpeg's own client would not verify the segments' certificates, tell us their dates or let us see an outage.
"""

import time
from base64 import b64encode
from collections.abc import Callable, Iterator
from http.client import HTTPException
from itertools import groupby
from typing import TypeVar

from streamseg.audio.chunks import Chunks
from streamseg.audio.decode import open_container
from streamseg.live.events import Dated, Outage, Reason, Timing
from streamseg.live.feed import Feed
from streamseg.live.inputs.demux import deliver_bytes
from streamseg.live.inputs.http import Client, join
from streamseg.live.inputs.playlist import MAX_PLAYLIST_BYTES, Key, Media, Resource, Segment, parse_playlist

STALL_SEGMENTS = 3
BACKLOG_S = 12.0
"""How much of what is already there is read on connecting; at least one segment."""
DATE_INTERVAL_S = 60.0
MAX_SEGMENT_BYTES = 128 << 20
RETRIES_S = (0.3, 1.0)
"""Servers list a segment a moment before they have it, and caches fail now and then."""

T = TypeVar("T")


def follow_hls(feed: Feed, client: Client, url: str, media: Media, track: int | None, *, may_end: bool) -> None:
    """Returns only at the end of a recording."""
    if media.ended and not may_end:
        raise Outage(Reason.DISCONNECTED, "the playlist has ended")
    feed.stall_s = max(feed.stall_s, STALL_SEGMENTS * media.target_s)
    feed.open(Timing.RECORDED if media.ended else Timing.LIVE, feed.stall_s)
    deliver_bytes(feed, _Follower(feed, client, url).parts(media), track)


class _Follower:
    def __init__(self, feed: Feed, client: Client, url: str) -> None:
        self._feed, self._client, self._url = feed, client, url
        self._key: tuple[str, bytes] | None = None
        self._undated_s = DATE_INTERVAL_S

    def parts(self, media: Media) -> Iterator[Chunks]:
        """The bytes between one discontinuity and the next."""
        breaks = 0

        def part_of(segment: Segment) -> tuple[int, Resource | None]:
            nonlocal breaks
            breaks += segment.discontinuous
            return breaks, segment.header

        segments = iter(media.segments) if media.ended else self._live_segments(media)
        return (self._part(header, run) for (_, header), run in groupby(segments, part_of))

    def _live_segments(self, media: Media) -> Iterator[Segment]:
        wanted: int | None = None
        while True:
            polled_at = time.monotonic()
            if wanted is None and media.segments:
                wanted = self._first_wanted(media)
            for segment in media.segments:
                if wanted is not None and segment.number > wanted:
                    raise Outage(Reason.DISCONNECTED, "segments left the playlist before they were read")
                if segment.number == wanted:
                    self._feed.last_segment = segment.number
                    yield segment
                    wanted = segment.number + 1
            if media.ended:
                raise Outage(Reason.DISCONNECTED, "the playlist has ended")
            if media.segments and wanted is not None and media.segments[-1].number < wanted - 1 - STALL_SEGMENTS:
                raise Outage(Reason.DISCONNECTED, "the playlist has started again")
            self._feed.sleep(min(polled_at + max(media.target_s / 2, 0.25) - time.monotonic(), self._feed.time_left()))
            media = self._patiently(self._reload)

    def _first_wanted(self, media: Media) -> int:
        if self._feed.last_segment is None:
            return media.segments[-max(1, int(BACKLOG_S / max(media.target_s, 1))) :][0].number
        # A playlist whose encoder has died stays as it was. Its last segment must not pass for new audio.
        newest = media.segments[-1].number
        return newest + (newest == self._feed.last_segment)

    def _reload(self) -> Media:
        media = parse_playlist(self._fetch(Resource(self._url), MAX_PLAYLIST_BYTES, "the playlist"))
        if not isinstance(media, Media):
            raise Outage(Reason.BAD_PLAYLIST, "the playlist no longer lists segments")
        return media

    def _part(self, header: Resource | None, segments: Iterator[Segment]) -> Chunks:
        for index, segment in enumerate(segments):
            if header and not index:
                data = self._media(header)
                # A header is encrypted only if it stands after the key's tag. Plain MP4 begins with this box.
                yield data if data[4:8] == b"ftyp" or not segment.key else self._decrypt(data, segment.key, 0)
            data = self._media(segment.resource)
            if segment.date is not None and self._undated_s >= DATE_INTERVAL_S:
                self._feed.put(Dated(segment.date))
                self._undated_s = 0.0
            self._undated_s += segment.duration_s
            yield _without_id3(self._decrypt(data, segment.key, segment.number) if segment.key else data)

    def _media(self, resource: Resource) -> bytes:
        return self._patiently(lambda: self._fetch(resource, MAX_SEGMENT_BYTES, "a segment"))

    def _fetch(self, resource: Resource, limit_bytes: int, what: str) -> bytes:
        span = resource.byte_range
        headers = {"Range": f"bytes={span.start}-{span.stop - 1}"} if span else {}
        with self._client.get(join(self._url, resource.url), headers) as reply:
            data = reply.gather(reply.chunks(), limit_bytes, what)
            return data[span.start : span.stop] if span and reply.response.status == 200 else data

    def _patiently(self, fetch: Callable[[], T]) -> T:
        for pause_s in RETRIES_S:
            try:
                return fetch()
            except (Outage, OSError, HTTPException):
                self._feed.sleep(min(pause_s, self._feed.time_left()))
        return fetch()

    def _decrypt(self, data: bytes, key: Key, number: int) -> bytes:
        """AES-128 by FFmpeg's `crypto` protocol, since the standard library has no cipher."""
        if not self._key or self._key[0] != key.url:
            self._key = key.url, self._media(Resource(key.url))
        if len(self._key[1]) != 16:
            raise Outage(Reason.UNREADABLE, "the stream's key is not 16 bytes long")
        iv = number if key.iv is None else key.iv
        options = {"key": self._key[1].hex(), "iv": f"{iv:032x}", "protocol_whitelist": "crypto,data"}
        url = f"crypto:data:application/octet-stream;base64,{b64encode(data).decode()}"
        with open_container(url, format="data", container_options=options) as container:
            return b"".join(map(bytes, container.demux()))


def _without_id3(data: bytes) -> bytes:
    """Bare audio segments begin with tags, which would be damage in the middle of a stream."""
    at = 0
    while data.startswith(b"ID3", at) and len(size := data[at + 6 : at + 10]) == 4:
        at += 10 + (size[0] << 21 | size[1] << 14 | size[2] << 7 | size[3]) + (10 if data[at + 5] & 0x10 else 0)
    return data[at:]
