"""Bytes that arrive in chunks and cannot be read twice, as from a pipe or a socket."""

import sys
from collections.abc import Callable, Iterator

Chunks = Iterator[bytes]
Peek = Callable[[int, int], bytes]
"""Gives up to so many bytes from a position, and leaves them to be read."""


class Lookahead:
    """Chunks that can be looked at before they are taken."""

    def __init__(self, chunks: Chunks) -> None:
        self._chunks, self._held = chunks, b""

    def fill(self, size: int) -> bytes:
        """All that is held, which is at least `size` bytes unless the input ends first."""
        if (count := len(self._held)) < size:
            parts = [self._held] if count else []
            while count < size and (chunk := next(self._chunks, None)) is not None:
                parts.append(chunk)
                count += len(chunk)
            self._held = b"".join(parts)
        return self._held

    def peek(self, size: int, at: int = 0) -> bytes:
        return self.fill(at + size)[at : at + size]

    def take(self, size: int) -> bytes:
        held = self.fill(size)
        self._held = held[size:]
        return held[:size]

    def chunks(self, size: int = sys.maxsize) -> Chunks:
        """Take up to `size` bytes, as they arrive."""
        while size and (count := min(size, len(self.fill(1)))):
            size -= count
            yield self.take(count)


class ChunkFile:
    """A file object for PyAV. An error looks like the end to FFmpeg, so that it still gives up what it holds."""

    def __init__(self, chunks: Chunks, name: str = "") -> None:
        self._chunks, self._chunk, self._at = chunks, b"", 0
        self.name = name
        """FFmpeg takes its suffix as a hint."""
        self.error: Exception | None = None
        """For the caller to raise once the container is closed."""

    def read(self, size: int) -> bytes:
        try:
            while self._at >= len(self._chunk):
                if (chunk := next(self._chunks, None)) is None:
                    return b""
                self._chunk, self._at = chunk, 0
        except Exception as error:
            self.error = error
            return b""
        self._at += size
        return self._chunk[self._at - size : self._at]
