"""An HTTP link as people paste it: a stream, a list of mirrors, an HLS playlist, or a chain of those."""

import re
from collections.abc import Callable
from contextlib import closing
from urllib.parse import urlsplit

from streamseg.audio import ogg
from streamseg.audio.chunks import Chunks
from streamseg.live.events import Outage, Reason, Timing, Title
from streamseg.live.feed import Feed
from streamseg.live.inputs.bare import SNIFF_BYTES, BareStream, find_frames
from streamseg.live.inputs.demux import deliver_bytes, peek
from streamseg.live.inputs.hls.delivery import follow_hls
from streamseg.live.inputs.hls.playlists import MAX_PLAYLIST_BYTES, Media
from streamseg.live.inputs.hls.server import NoSegments, Server
from streamseg.live.inputs.http import Client, Reply, join
from streamseg.live.inputs.icy import IcyFilter
from streamseg.live.inputs.playlist import TEXT_SNIFF_BYTES, Mirrors, is_text, parse_playlist

MAX_NESTING = 5
_MADE_UP_BYTES = 1_000_000_000
"""Some servers state a length of this or more for a stream that has no end."""
_PLAYLIST_START = re.compile(rb"(\xef\xbb\xbf)?\s*(\[playlist\]|#|[a-z]+://)", re.IGNORECASE)


def read_url(feed: Feed) -> None:
    with closing(Client(feed)) as client:
        _follow_links(feed, client)


def _follow_links(feed: Feed, client: Client) -> None:
    url, turn = feed.spec.url, feed.turn
    may_end = feed.spec.may_end and not feed.was_live
    for _ in range(MAX_NESTING + 1):
        with client.get(url, {"Icy-MetaData": "1"}) as reply:
            head, chunks = peek(reply.chunks(), TEXT_SNIFF_BYTES)
            if not _is_playlist(reply, head[:TEXT_SNIFF_BYTES]):
                return _read_stream(feed, reply, chunks, may_end=may_end)
            body = reply.gather(chunks, MAX_PLAYLIST_BYTES, "the playlist")
        if isinstance(playlist := parse_playlist(body, reply.url), Mirrors):
            turn, choice = divmod(turn, len(playlist.urls))
            url, may_end = join(reply.url, playlist.urls[choice]), may_end and len(playlist.urls) == 1
            continue
        server = Server(client, url, playlist, feed.spec.track)
        try:
            media = playlist if isinstance(playlist, Media) else server.find(feed.stall_s / 3, renew=False)
        except NoSegments as variant:  # Some master playlists lead to another, or to a plain stream.
            url = variant.url
        else:
            return follow_hls(feed, server, media, may_end=may_end)
    raise Outage(Reason.BAD_PLAYLIST, f"playlists are nested more than {MAX_NESTING} deep")


def _is_playlist(reply: Reply, head: bytes) -> bool:
    """Servers' types and names are often wrong, so they count only for a body that is text."""
    if not head:
        raise Outage(Reason.DISCONNECTED, "the server closed the connection")
    if not is_text(head) or "icy-metaint" in reply.response.headers:
        return False
    media_type = reply.response.headers.get_content_type()
    if media_type == "text/html" and b"<" in head:
        raise Outage(Reason.UNREADABLE, "this is a web page, not a stream or a playlist")
    named = urlsplit(reply.url).path.lower().endswith((".pls", ".m3u", ".m3u8"))
    return named or media_type.endswith(("mpegurl", "scpls")) or bool(_PLAYLIST_START.match(head))


def _read_stream(feed: Feed, reply: Reply, chunks: Chunks, *, may_end: bool) -> None:
    headers = reply.response.headers
    from_station = any(name.lower().startswith(("icy-", "ice-")) for name in headers)
    length = None if from_station else reply.response.length
    recording, is_file = may_end and length is not None, length is not None and length < _MADE_UP_BYTES
    feed.open(Timing.RECORDED if recording else Timing.LIVE, paced=is_file)
    audio_of: Callable[[bytes], bytes] = bytes
    if re.fullmatch(r"[1-9]\d{0,8}", interval := headers.get("icy-metaint", "").strip(), re.ASCII):
        audio_of = IcyFilter(int(interval), feed.spec.title_encoding, lambda text: feed.put(Title(text))).push
    head, chunks = peek(map(audio_of, chunks), len(ogg.MAGIC))
    if not (recording or is_file or reply.gzipped or head.startswith(ogg.MAGIC)) and feed.spec.track in (None, 1):
        head, chunks = peek(chunks, SNIFF_BYTES)
        if found := find_frames(head[:SNIFF_BYTES]):
            feed.hand_over(BareStream(found[0], head[found[1] :], lambda: audio_of(reply.read_ready())).poll)
    deliver_bytes(feed, [chunks], feed.spec.track)
    if not recording or reply.cut_short:
        raise Outage(Reason.DISCONNECTED, "the server closed the connection")
