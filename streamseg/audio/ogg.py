"""Makes up for what FFmpeg gets wrong, or does not tell, about the pages of an Ogg file."""

import mmap
import struct
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from streamseg.audio.losses import JITTER_S, Packet
from streamseg.errors import InputError

_PAGE = struct.Struct("<4s2xq12xB")
"""The mark, the position in samples, and the number of segments, whose sizes follow."""
_CHAIN_START = b"OggS\0\2" + bytes(8)


def next_chain(path: Path, position: int) -> int:
    """The byte at which the first chain after `position` begins."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        found = data.find(_CHAIN_START, position + 1)
    if found < 0:
        raise InputError(f"the Ogg stream cannot be followed after byte {position}")
    return found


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


def lost_at_start_s(path: Path, chain: int, first: Packet) -> float:
    """The dump of a live stream starts late too, but there the first good page follows the headers."""
    damaged = (first.pos or 0) > _headers_end(path, chain)
    return float((first.pts or 0) * first.time_base) if damaged else 0.0


def _headers_end(path: Path, chain: int) -> int:
    with path.open("rb") as file:
        at = file.seek(chain)
        while len(header := file.read(_PAGE.size)) == _PAGE.size:
            mark, samples, segments = _PAGE.unpack(header)
            if mark != b"OggS" or samples > 0:
                break
            at = file.seek(sum(file.read(segments)), 1)
    return at
