"""ICY metadata: after every `icy-metaint` bytes of audio comes a length byte, then that many times 16 bytes of text."""

import re
from collections.abc import Callable

MAX_TITLE_CHARACTERS = 1_000
# Nothing is escaped, so a title ends only at the `';` that the end or the next field follows.
_TITLE = re.compile(rb"StreamTitle='(.*?)'(?:;\s*\w+='|;?\s*\Z)", re.DOTALL | re.IGNORECASE)


class IcyFilter:
    """Takes the metadata out of a stream's bytes, however they are cut, and reports the titles in it."""

    def __init__(self, interval: int, encoding: str, on_title: Callable[[str], None]) -> None:
        self._interval, self._encoding, self._on_title = interval, encoding, on_title
        self._audio_left, self._block = interval, b""

    def push(self, chunk: bytes) -> bytes:
        """The audio in `chunk`."""
        audio, at = [], 0
        while at < len(chunk):
            if self._audio_left:
                audio.append(part := chunk[at : at + self._audio_left])
                self._audio_left -= len(part)
            else:
                size = 1 + 16 * (self._block[0] if self._block else chunk[at])
                self._block += (part := chunk[at : at + size - len(self._block)])
                if len(self._block) == size:
                    if (title := parse_title(self._block[1:], self._encoding)) is not None:
                        self._on_title(title)
                    self._audio_left, self._block = self._interval, b""
            at += len(part)
        return b"".join(audio)


def parse_title(block: bytes, encoding: str) -> str | None:
    if not (match := _TITLE.search(block.rstrip(b"\0"))):
        return None
    try:
        return clean_title(match[1].decode())
    except UnicodeDecodeError:  # The protocol names no encoding, and one station may send two.
        return clean_title(match[1].decode(encoding, "replace"))


def clean_title(text: str) -> str:
    return text.encode(errors="replace").decode().strip()[:MAX_TITLE_CHARACTERS]
