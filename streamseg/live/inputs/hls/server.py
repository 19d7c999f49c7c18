"""Fetches the playlists, keys and segments of one HLS stream, from whichever of its variants is in use."""

from base64 import b64encode
from contextlib import suppress
from http.client import HTTPException

import av

from streamseg.audio.decode import open_container
from streamseg.live.events import Outage, Reason
from streamseg.live.inputs.demux import peek
from streamseg.live.inputs.hls.playlists import MAX_PLAYLIST_BYTES, Key, Master, Media, Resource, Segment, Variant
from streamseg.live.inputs.http import Client, join
from streamseg.live.inputs.playlist import TEXT_SNIFF_BYTES, Mirrors, is_text, parse_playlist

MAX_SEGMENT_BYTES = 128 << 20
REQUEST_ERRORS = (Outage, OSError, HTTPException, UnicodeError, av.FFmpegError)


class NoSegments(Outage):
    """A URL gives something other than a media playlist."""

    def __init__(self, url: str) -> None:
        super().__init__(Reason.BAD_PLAYLIST, "the playlist no longer lists segments")
        self.url = url


class Server:
    """`url` is the link that led to `first`, before any redirect. Tokens that have expired are renewed from there."""

    def __init__(self, client: Client, url: str, first: Master | Media, track: int | None) -> None:
        self._client, self._first_url, self._track = client, url, track
        self._master = first if isinstance(first, Master) else None
        self.variants = self._master.variants(track) if self._master else [Variant(url, track)]
        self.chosen = 0
        """The variant in use."""
        self._kept: dict[str, tuple[Resource, bytes]] = {}

    @property
    def track(self) -> int | None:
        """The track to take from the segments of the variant in use."""
        return self.variants[self.chosen].track

    def reload(self, url: str, idle_s: float) -> Media:
        if isinstance(media := self._playlist(url, idle_s), Media):
            return media
        raise NoSegments(url)

    def find(self, idle_s: float, *, renew: bool) -> Media:
        """The playlist of the chosen variant, or else of the next that answers. `renew` starts from the first URL."""
        if self._master and renew:
            with suppress(*REQUEST_ERRORS):  # Its variants may work although it does not.
                if isinstance(master := self._playlist(self._first_url, idle_s), Master):
                    self.variants, self._master = master.variants(self._track), master
        failures = []
        for _ in self.variants:
            self.chosen %= len(self.variants)
            try:
                base = self._master.url if self._master else self._first_url
                return self.reload(join(base, self.variants[self.chosen].url), idle_s)
            except REQUEST_ERRORS as error:
                failures.append(error)
                self.chosen += 1
        self.chosen %= len(self.variants)
        raise failures[0]

    def segment(self, base: str, segment: Segment, idle_s: float) -> tuple[bytes, bytes]:
        """Its header, if it has one, and its own bytes, both decrypted. `base` is its playlist's URL."""
        header = self._shared(base, segment.header, idle_s, "a segment's header") if segment.header else b""
        data = self._fetch(join(base, segment.resource.url), segment.resource.byte_range, idle_s, "a segment")
        if not segment.key:
            return header, data
        if len(secret := self._shared(base, Resource(segment.key.url), idle_s, "a key")) != 16:
            del self._kept["a key"]
            raise Outage(Reason.UNREADABLE, "the stream's key is not 16 bytes long")
        # A header is encrypted only if it stands after the key's tag. Plain MP4 begins with this box.
        if header and header[4:8] != b"ftyp":
            header = _decrypt(header, secret, segment.key, 0)
        return header, _decrypt(data, secret, segment.key, segment.number)

    def _playlist(self, url: str, idle_s: float) -> Mirrors | Master | Media:
        with self._client.get(url, {"Accept-Encoding": "gzip"}, idle_s=idle_s) as reply:
            head, chunks = peek(reply.chunks(), TEXT_SNIFF_BYTES)
            if not is_text(head):
                raise NoSegments(url)
            body = reply.gather(chunks, MAX_PLAYLIST_BYTES, "the playlist")
        return parse_playlist(body, reply.url, self._master.variables if self._master else {})

    def _shared(self, base: str, resource: Resource, idle_s: float, what: str) -> bytes:
        """Something that many segments use. The last of each kind is kept."""
        resource = resource._replace(url=join(base, resource.url))
        if what not in self._kept or self._kept[what][0] != resource:
            self._kept[what] = resource, self._fetch(resource.url, resource.byte_range, idle_s, what)
        return self._kept[what][1]

    def _fetch(self, url: str, span: range | None, idle_s: float, what: str) -> bytes:
        headers = {"Range": f"bytes={span.start}-{span.stop - 1}"} if span else {}
        with self._client.get(url, headers, idle_s=idle_s) as reply:
            data = reply.gather(reply.chunks(), MAX_SEGMENT_BYTES, what)
            return data[span.start : span.stop] if span and reply.response.status == 200 else data


def _decrypt(data: bytes, secret: bytes, key: Key, number: int) -> bytes:
    """AES-128 by FFmpeg's `crypto` protocol, since the standard library has no cipher."""
    options = {"key": secret.hex(), "iv": f"{number if key.iv is None else key.iv:032x}"}
    options["protocol_whitelist"] = "crypto,data"
    url = f"crypto:data:application/octet-stream;base64,{b64encode(data).decode()}"
    with open_container(url, format="data", container_options=options) as container:
        return b"".join(map(bytes, container.demux()))
