"""Reads the pages of Ogg, for what FFmpeg gets wrong or does not tell.

A stream is a series of chains. Each track of a station is one, with its own title and perhaps its own codec.
"""

import struct
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from streamseg.audio.chunks import Chunks, Peek
from streamseg.audio.losses import JITTER_S, Packet

MAGIC = b"OggS\0"

_HEADER = struct.Struct("<5sBq12xB")
"""The mark, the flags, the position in samples, and the number of segments, whose sizes follow."""
_BEGINS_STREAM = 2
_MAX_PAGE_BYTES = 65_307
CHAIN_START = MAGIC + bytes([_BEGINS_STREAM]) + bytes(8)


class _Page(NamedTuple):
    begins_stream: bool
    samples: int
    end: int


def _page_at(data: bytes, start: int) -> _Page | None:
    """None unless a whole page begins there."""
    if (table := start + _HEADER.size) > len(data):
        return None
    mark, flags, samples, segments = _HEADER.unpack_from(data, start)
    end = table + segments + sum(data[table : table + segments])
    return _Page(bool(flags & _BEGINS_STREAM), samples, end) if mark == MAGIC and end <= len(data) else None


def chains(chunks: Chunks) -> Iterator[Chunks]:
    """Each chain's whole pages. What lies between pages is dropped, as a demuxer would."""
    return ((page for _, page in pages) for _, pages in groupby(_numbered_pages(chunks), lambda pair: pair[0]))


def _numbered_pages(chunks: Chunks) -> Iterator[tuple[int, bytes]]:
    data, chain, in_head = b"", 0, True
    for chunk in chunks:
        data, at = data + chunk, 0
        while (start := data.find(MAGIC, at)) >= 0 and (page := _page_at(data, start)):
            chain += page.begins_stream and not in_head
            in_head, at = page.begins_stream, page.end
            yield chain, data[start:at]
        data = data[start:] if start >= 0 else data[max(at, len(data) - len(MAGIC)) :]


def retimed(packets: Iterable[Packet]) -> Iterator[Packet]:
    """FFmpeg 9 dates the page after a loss as if it came before. A page always ends where the next begins."""
    page: list[Packet] = []
    for _, group in groupby(packets, lambda packet: packet.pos):
        following = list(group)
        if page and page[-1].pts is not None and following[0].pts is not None:
            jump = following[0].pts - page[-1].pts - (page[-1].duration or 0)
            for packet in page if jump * page[0].time_base > JITTER_S else []:
                packet.pts = (packet.pts or 0) + jump
        yield from page
        page = following
    yield from page


def lost_at_start_s(peek: Peek, chain: int, first: Packet) -> float:
    """The dump of a live stream starts late too, but there the first good page follows the headers."""
    at = chain
    while (page := _page_at(peek(_MAX_PAGE_BYTES, at), 0)) and page.samples <= 0:
        at += page.end
    return float((first.pts or 0) * first.time_base) if chain + (first.pos or 0) > at else 0.0


def pages_end(peek: Peek, at: int, limit: int) -> int:
    """Where the whole pages stop that follow each other from `at`."""
    while at < limit and (page := _page_at(peek(_MAX_PAGE_BYTES, at), 0)):
        at += page.end
    return at
