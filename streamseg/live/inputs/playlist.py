"""Parses .pls, .m3u and HLS playlists. No I/O: the URLs come out as they were written."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from streamseg.live.events import Outage, Reason
from streamseg.timeline.utc import parse_utc

MAX_PLAYLIST_BYTES = 8 << 20
MAX_SEGMENT_S = 120.0
_FIRST_DATE_S, _LAST_DATE_S = parse_utc("2000-01-01"), parse_utc("2200-01-01")
_ATTRIBUTE = re.compile(r'(?:^|,)\s*([A-Za-z0-9-]+)=(?:"([^"]*)"|([^",]*))')
_AUDIO_CODEC = re.compile(r"mp4a|ac-3|ec-3|opus|flac|alac|mp3", re.IGNORECASE)


class Resource(NamedTuple):
    url: str
    byte_range: range | None = None


class Key(NamedTuple):
    url: str
    iv: int | None


class Segment(NamedTuple):
    number: int
    resource: Resource
    duration_s: float
    date: float | None
    header: Resource | None
    """What a decoder needs before it, for fragmented MP4."""
    key: Key | None
    discontinuous: bool


@dataclass
class Mirrors:
    """A .pls or plain .m3u list: the same station at one or more addresses."""

    urls: list[str]


@dataclass
class Master:
    variants: list[dict[str, str]] = field(default_factory=list)
    renditions: list[dict[str, str]] = field(default_factory=list)

    def choose(self, track: int | None) -> tuple[str, int | None]:
        """The playlist to follow, and the track to take from its segments."""
        variant = max(self.variants, key=_merit)
        group = [each for each in self.renditions if each.get("GROUP-ID") == variant.get("AUDIO")]
        if not any("URI" in each for each in group):
            return variant["URI"], track
        if track is not None and track > len(group):
            raise Outage(Reason.UNREADABLE, f"there is no audio track {track}; the stream has {len(group)}")
        chosen = group[track - 1] if track else max(group, key=lambda each: each.get("DEFAULT") == "YES")
        return chosen.get("URI", variant["URI"]), None


@dataclass
class Media:
    segments: list[Segment]
    target_s: float
    ended: bool


def parse_playlist(body: bytes) -> Mirrors | Master | Media:
    """Raises `Outage` if it is of no use."""
    lines = [line.strip() for line in body.decode("utf-8-sig", "replace").splitlines() if line.strip()]
    tags = {line.partition(":")[0].upper() for line in lines if line[0] == "#"}
    try:
        if "#EXT-X-STREAM-INF" in tags:
            return _master(lines)
        if tags & {"#EXT-X-TARGETDURATION", "#EXT-X-MEDIA-SEQUENCE"}:
            return _media(lines)
        return _mirrors(lines)
    except (ValueError, KeyError, OverflowError):
        raise Outage(Reason.BAD_PLAYLIST, "the playlist is malformed") from None


def _mirrors(lines: list[str]) -> Mirrors:
    entries = [match for line in lines if (match := re.fullmatch(r"file(\d+)\s*=\s*(.+)", line, re.IGNORECASE))]
    if entries or any(line.lower() == "[playlist]" for line in lines):
        urls = [match[2].strip('"') for match in sorted(entries, key=lambda match: int(match[1]))]
    else:
        urls = [line for line in lines if line[0] != "#"]
    # Beside whole URLs, other lines are a heading or things that we may not open.
    if urls := [url for url in urls if re.match("https?://", url, re.IGNORECASE)] or urls:
        return Mirrors(urls)
    raise Outage(Reason.BAD_PLAYLIST, "the playlist is empty")


def _master(lines: list[str]) -> Master:
    master, variant = Master(), None
    for line in lines:
        tag, _, value = line.partition(":")
        if tag.upper() == "#EXT-X-STREAM-INF":
            variant = _attributes(value)
        elif tag.upper() == "#EXT-X-MEDIA" and (rendition := _attributes(value)).get("TYPE") == "AUDIO":
            master.renditions.append(rendition)
        elif line[0] != "#" and variant is not None:
            master.variants.append(variant | {"URI": line, "BANDWIDTH": str(int(variant.get("BANDWIDTH", "0")))})
            variant = None
    if not master.variants:
        raise ValueError
    return master


def _merit(variant: dict[str, str]) -> tuple[bool, bool, int]:
    """The best variant without video, or else the smallest with it."""
    audio = [bool(_AUDIO_CODEC.search(codec)) for codec in variant.get("CODECS", "mp4a").split(",")]
    video, bandwidth = "RESOLUTION" in variant or not all(audio), int(variant["BANDWIDTH"])
    return any(audio) or "AUDIO" in variant, not video, -bandwidth if video else bandwidth


def _media(lines: list[str]) -> Media:
    media = Media([], 0.0, ended=False)
    number, duration_s, offset, discontinuous = 0, 0.0, 0, False
    date = header = key = byte_range = None
    for line in lines:
        if line[0] != "#":
            media.segments.append(
                Segment(number, Resource(line, byte_range), duration_s, date, header, key, discontinuous)
            )
            date = None if date is None else date + duration_s
            number, byte_range, discontinuous = number + 1, None, False
            continue
        tag, _, value = line.partition(":")
        match tag.upper():
            case "#EXTINF":
                duration_s = _seconds(value.partition(",")[0])
                media.target_s = max(media.target_s, duration_s)
            case "#EXT-X-TARGETDURATION":
                media.target_s = max(media.target_s, _seconds(value))
            case "#EXT-X-MEDIA-SEQUENCE":
                number = int(value)
            case "#EXT-X-PROGRAM-DATE-TIME":
                date = _date(value.strip())
            case "#EXT-X-BYTERANGE":
                byte_range = _byte_range(value, offset)
                offset = byte_range.stop
            case "#EXT-X-MAP":
                found = _attributes(value)
                header = Resource(found["URI"], _byte_range(found["BYTERANGE"], 0) if "BYTERANGE" in found else None)
            case "#EXT-X-KEY":
                key = _key(_attributes(value))
            case "#EXT-X-DISCONTINUITY":
                discontinuous = True
            case "#EXT-X-ENDLIST":
                media.ended = True
    return media


def _attributes(text: str) -> dict[str, str]:
    return {name.upper(): quoted or bare.strip() for name, quoted, bare in _ATTRIBUTE.findall(text)}


def _seconds(text: str) -> float:
    if not 0 <= (seconds := float(text)) <= MAX_SEGMENT_S:
        raise Outage(Reason.BAD_PLAYLIST, f"a segment's length is not between 0 and {MAX_SEGMENT_S:g} s")
    return seconds


def _date(text: str) -> float | None:
    """Encoders whose clock was never set write 1970. The time of arrival is then the better one."""
    try:
        date = parse_utc(text.upper())
    except ValueError:
        return None
    return date if _FIRST_DATE_S < date < _LAST_DATE_S else None


def _byte_range(text: str, default_offset: int) -> range:
    length, _, offset = text.partition("@")
    start = int(offset) if offset else default_offset
    return range(start, start + int(length))


def _key(attributes: dict[str, str]) -> Key | None:
    if attributes["METHOD"] == "NONE":
        return None
    if attributes["METHOD"] != "AES-128" or attributes.get("KEYFORMAT", "identity") != "identity":
        raise Outage(Reason.UNREADABLE, "the stream is protected by DRM")
    return Key(attributes["URI"], int(attributes["IV"], 16) if "IV" in attributes else None)
