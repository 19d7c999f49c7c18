"""Cuts a stream of bytes into parts that FFmpeg can read whole, each as a container of its own.

Read each part before asking for the next.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator

from streamseg.audio import ogg, pcm
from streamseg.audio.chunks import Chunks, Lookahead

_TAG_BYTES = 1 << 20
_MARK_BYTES = 48
_START_MARKS = [
    (re.compile(pattern, re.S), offset)
    for pattern, offset in (
        (rb"fLaC[\0\x80]\0\0\x22", 0),
        (rb"\x1a\x45\xdf\xa3.{1,8}\x42\x86\x81", 0),  # Matroska
        (rb"#!AMR(-WB)?\n", 0),
        (rb"FLV\x01.\0\0\0\x09", 0),
        (rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11", 0),  # ASF
        (rb"ftyp(?<=\0\0\0.ftyp)", 4),
    )
]
"""What begins a file, and how far into it that stands. Each is too long to occur by chance."""


def split_parts(chunks: Chunks) -> Iterator[Chunks]:
    """For a live source, which must not be held up: the chains of Ogg, joined WAV and its relatives, or the whole."""
    source = Lookahead(chunks)
    if source.peek(len(ogg.MAGIC)) == ogg.MAGIC:
        return ogg.chains(source.chunks())
    return pcm.split(source, lambda _: None, 0) if pcm.read_header(source.peek) else iter([source.chunks()])


def split_recording(chunks: Chunks, warn: Callable[[str], None]) -> Iterator[Chunks]:
    """The same with some reading ahead, which also finds trailing tags, and joined files of other formats."""
    source = Lookahead(chunks)
    if pcm.read_header(source.peek):
        return pcm.split(source, warn, _TAG_BYTES)
    for mark, offset in _START_MARKS:
        if mark.match(source.peek(_MARK_BYTES), offset):
            return _split_at(source, mark, offset)
    return split_parts(source.chunks())


def _split_at(source: Lookahead, mark: re.Pattern[bytes], offset: int) -> Iterator[Chunks]:
    def part() -> Chunks:
        yield source.take(1)
        while data := source.fill(2 * _MARK_BYTES):
            if found := mark.search(data, offset):
                yield source.take(found.start() - offset)
                return
            yield source.take(len(data) if len(data) < 2 * _MARK_BYTES else len(data) - _MARK_BYTES)

    while source.peek(1):
        yield (chunks := part())
        deque(chunks, 0)  # Whatever the reader left.
