"""Tells .pls, .m3u and HLS playlists apart, and reads the first two. No I/O: the URLs come out as they were written."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from streamseg.live.events import Outage, Reason
from streamseg.live.inputs.hls.playlists import Master, Media, parse_hls

TEXT_SNIFF_BYTES = 256
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_HLS_TAG = re.compile(r"#EXT-X-(STREAM-INF|TARGETDURATION|MEDIA-SEQUENCE)\b", re.IGNORECASE)


@dataclass
class Mirrors:
    """A .pls or plain .m3u list: the same station at one or more addresses."""

    urls: list[str]


def is_text(head: bytes) -> bool:
    """Whether a body that begins so can be a playlist."""
    return not _BINARY.search(head, 0, TEXT_SNIFF_BYTES)


def parse_playlist(body: bytes, url: str, imports: Mapping[str, str] | None = None) -> Mirrors | Master | Media:
    """Raises `Outage` if it is of no use. `url` is where it came from, and `imports` its master's variables."""
    # Not `splitlines`, which would also cut a title at U+2028.
    text = body.decode("utf-8-sig", "replace").replace("\r", "\n")
    lines = list(filter(None, map(str.strip, text.split("\n"))))
    return parse_hls(lines, url, imports or {}) if any(map(_HLS_TAG.match, lines)) else _mirrors(lines)


def _mirrors(lines: list[str]) -> Mirrors:
    entries = [match for line in lines if (match := re.fullmatch(r"file(\d{1,9})\s*=\s*(.+)", line, re.IGNORECASE))]
    if entries or any(line.lower() == "[playlist]" for line in lines):
        urls = [match[2].strip('"') for match in sorted(entries, key=lambda match: int(match[1]))]
    else:
        urls = [line for line in lines if line[0] != "#"]
    # Beside whole URLs, other lines are a heading or things that we may not open.
    if urls := [url for url in urls if re.match("https?://", url, re.IGNORECASE)] or urls:
        return Mirrors(urls)
    raise Outage(Reason.BAD_PLAYLIST, "the playlist is empty")
