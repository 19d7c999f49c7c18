"""ICY metadata: after every `icy-metaint` bytes of audio comes a length byte, then that many times 16 bytes of text."""

import re
from collections.abc import Callable, Iterable, Iterator

MAX_TITLE_CHARACTERS = 1_000
# Nothing is escaped, so a title ends only at the `';` that the end or the next field follows.
_TITLE = re.compile(rb"StreamTitle='(.*?)'(?:;\s*\w+='|;?\s*\Z)", re.DOTALL | re.IGNORECASE)


def without_metadata(chunks: Iterable[bytes], interval: int, on_title: Callable[[str], None]) -> Iterator[bytes]:
    audio_left, block = interval, b""
    for chunk in chunks:
        at = 0
        while at < len(chunk):
            if audio_left:
                audio = chunk[at : at + audio_left]
                at, audio_left = at + len(audio), audio_left - len(audio)
                yield audio
                continue
            size = 1 + 16 * (block[0] if block else chunk[at])
            part = chunk[at : at + size - len(block)]
            at, block = at + len(part), block + part
            if len(block) == size:
                if (title := parse_title(block[1:])) is not None:
                    on_title(title)
                audio_left, block = interval, b""


def parse_title(block: bytes) -> str | None:
    if not (match := _TITLE.search(block.rstrip(b"\0"))):
        return None
    try:
        return clean_title(match[1].decode())
    except UnicodeDecodeError:  # The protocol names no encoding, and older encoders send Windows' Latin-1.
        return clean_title(match[1].decode("cp1252", "replace"))


def clean_title(text: str) -> str:
    return text.encode(errors="replace").decode().strip()[:MAX_TITLE_CHARACTERS]
