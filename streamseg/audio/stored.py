"""Looks at a stored file's own bytes, for where the files that were joined into it begin."""

import os
import struct
from collections.abc import Iterator
from typing import BinaryIO

from streamseg.audio import ogg
from streamseg.audio.chunks import Peek

_SEARCH_BYTES = 1 << 20
_START_MARKS = {
    "amr": b"#!AMR",
    "asf": bytes.fromhex("3026b2758e66cf11"),
    "caf": b"caff\0\1",
    "flac": b"fLaC",
    "flv": b"FLV\1",
    "matroska,webm": bytes.fromhex("1a45dfa3"),
    "mxf": bytes.fromhex("060e2b34020501010d0102010102"),
    "ogg": ogg.CHAIN_START,
    "tta": b"TTA1",
    "voc": b"Creative Voice File",
    "wv": b"wvpk",
}
"""For the formats in which FFmpeg stops at a joined file, or cannot follow a change of codec or rate."""


class StoredFile:
    def __init__(self, file: BinaryIO) -> None:
        self._descriptor = file.fileno()
        self.size = os.fstat(self._descriptor).st_size

    def peek(self, size: int, at: int) -> bytes:
        return os.pread(self._descriptor, size, at) if at < self.size else b""

    def next_start(self, format_name: str, start: int, end: int) -> int | None:
        """Where another file of this format begins between two bytes, if one does."""
        if mark := _START_MARKS.get(format_name):
            for at in range(start, end, _SEARCH_BYTES):
                if (found := self.peek(min(_SEARCH_BYTES, end - at) + len(mark) - 1, at).find(mark)) >= 0:
                    return at + found
        return None


def mp4_boxes(peek: Peek, at: int = 0) -> Iterator[tuple[bytes, int]]:
    """The name and position of each outer box, if an MP4 file begins at `at`."""
    if peek(4, at + 4) != b"ftyp":
        return
    while len(head := peek(16, at)) == 16:
        size, name, long_size = struct.unpack(">I4sQ", head)
        yield name, at
        if (size := long_size if size == 1 else size) < 8:
            return
        at += size
