"""HLS playlists, parsed by the m3u8 library. No I/O: the URLs come out as they were written."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlsplit

from m3u8 import parser, protocol

from streamseg.live.events import Outage, Reason
from streamseg.timeline.utc import parse_utc

MAX_PLAYLIST_BYTES = 8 << 20
MAX_SEGMENT_S = 120.0
MAX_VARIANTS = 16
LIVE_SEGMENTS = 64
"""How much of the end of a live playlist is parsed. It may list hours, and is loaded again every few seconds."""

_DEFINE = "#EXT-X-DEFINE"
_LASTING_TAGS = (
    *(protocol.ext_x_targetduration, protocol.ext_x_media_sequence),
    *(protocol.ext_x_key, protocol.ext_x_map, _DEFINE),
)
_USED_TAGS = {
    *_LASTING_TAGS,
    *(protocol.ext_x_stream_inf, protocol.ext_x_media, protocol.ext_x_endlist, protocol.extinf, protocol.ext_x_gap),
    *(protocol.ext_x_byterange, protocol.ext_x_discontinuity, protocol.ext_x_program_date_time),
}
_VARIABLE = re.compile(r"\{\$([\w-]+)\}")
_LINE_BREAK = re.compile("[\n-\r\x1c-\x1e\x85\u2028\u2029]")
_FIRST_DATE_S, _LAST_DATE_S = parse_utc("2000-01-01"), parse_utc("2200-01-01")
_AUDIO_CODEC = re.compile(r"mp4a|ac-3|ec-3|opus|flac|alac|mp3", re.IGNORECASE)

Parsed = dict[str, Any]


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
    is_gap: bool
    """Whether the server says that it has no media for this time."""


class Variant(NamedTuple):
    url: str
    track: int | None
    """The track to take from its segments."""


@dataclass(frozen=True)
class Master:
    url: str
    streams: list[Parsed]
    renditions: list[Parsed]
    variables: dict[str, str]

    def variants(self, track: int | None) -> list[Variant]:
        """The playlists that hold the track: the one to follow, then its backups."""
        streams = sorted(self.streams, key=_merit, reverse=True)
        found: dict[Variant, None] = {}
        groups: dict[str | None, list[Parsed]] = {}
        for rendition in self.renditions:
            groups.setdefault(rendition.get("group_id"), []).append(rendition)
        for stream in [each for each in streams if _merit(each)[0]] or streams:
            group = groups.get(stream["stream_info"].get("audio"), [])
            if not any("uri" in each for each in group):
                found[Variant(stream["uri"], track)] = None
            elif track is None or track <= len(group):
                chosen = group[track - 1] if track else max(group, key=lambda each: each.get("default") == "YES")
                found[Variant(chosen.get("uri") or stream["uri"], None)] = None
        if not found:
            raise Outage(Reason.UNREADABLE, f"there is no audio track {track}; the stream has {len(group)}")
        return list(found)[:MAX_VARIANTS]


@dataclass(frozen=True)
class Media:
    url: str
    segments: list[Segment]
    target_s: float
    ended: bool


def parse_hls(lines: list[str], url: str, imports: Mapping[str, str]) -> Master | Media:
    """`lines` are stripped and not empty. `url` is where they came from, and `imports` the master's variables."""
    variables: dict[str, str] = {}
    try:
        lines, left_out = _live_end(lines)
        text = "\n".join(_prepared(lines, url, imports, variables))
        parsed = parser.parse(text, custom_tags_parser=_parse_leniently)
        if not parsed["is_variant"]:
            segments = list(_segments(parsed["segments"], parsed["media_sequence"] + left_out))
            target_s = max([parsed.get("targetduration", 0.0), *(segment.duration_s for segment in segments)])
            return Media(url, segments, target_s, parsed["is_endlist"])
        if parsed["playlists"]:
            renditions = [each for each in parsed["media"] if each.get("type") == "AUDIO"]
            return Master(url, parsed["playlists"], renditions, variables)
    except (ValueError, KeyError, TypeError, OverflowError):
        pass
    raise Outage(Reason.BAD_PLAYLIST, "the playlist is malformed")


def _live_end(lines: list[str]) -> tuple[list[str], int]:
    """The lines that describe the last segments of a long live playlist, and how many segments are left out."""
    ends = [number for number, line in enumerate(lines, 1) if line[0] != "#"]
    left_out, text = len(ends) - LIVE_SEGMENTS, "\n".join(lines)
    is_live = protocol.ext_x_targetduration in text and protocol.ext_x_endlist not in text
    if left_out <= 0 or not is_live or re.search(r"#EXT-X-BYTERANGE:\d+\n", text):  # Such a range follows the last.
        return lines, 0
    head, tail = lines[: ends[left_out - 1]], lines[ends[left_out - 1] :]
    kept = [line for line in head if line.startswith(_LASTING_TAGS)]
    _, dated, rest = "\n".join(head).rpartition(f"{protocol.ext_x_program_date_time}:")
    if dated and (date := _date(rest.partition("\n")[0])):
        later_s = sum(map(float, re.findall(r"\n#EXTINF:([^,\n]*)", rest)))
        kept.append(dated + datetime.fromtimestamp(date.timestamp() + later_s, UTC).isoformat())
    return kept + tail, left_out


def _prepared(lines: list[str], url: str, imports: Mapping[str, str], variables: dict[str, str]) -> Iterator[str]:
    """The lines that matter to us, with their variables filled in, which the library does not do."""
    room = MAX_PLAYLIST_BYTES

    def value(reference: re.Match[str]) -> str:
        nonlocal room
        if (text := variables.get(reference[1])) is None:
            raise Outage(Reason.BAD_PLAYLIST, "the playlist uses a variable that has no value")
        if (room := room - len(text)) < 0:
            raise Outage(Reason.BAD_PLAYLIST, f"the playlist is larger than {MAX_PLAYLIST_BYTES >> 20} MiB")
        return text

    for line in lines:
        if line[0] == "#":
            tag, colon, rest = line.partition(":")
            if (tag := tag.upper()) == _DEFINE:
                variables |= _definition(_attributes(rest), url, imports)
            if tag == _DEFINE or tag not in _USED_TAGS:
                continue
            line = tag + colon + (rest.partition(",")[0] if tag == protocol.extinf else rest)
        # The library would also end a line at a character such as U+2028.
        yield _LINE_BREAK.sub(lambda found: quote(found[0]), _VARIABLE.sub(value, line))


def _definition(attributes: dict[str, str], url: str, imports: Mapping[str, str]) -> dict[str, str]:
    if name := attributes.get("import"):
        return {name: imports[name]} if name in imports else {}
    if name := attributes.get("queryparam"):
        pairs = (pair.partition("=") for pair in urlsplit(url).query.split("&"))
        return {key: unquote(value) for key, _, value in pairs if key == name}
    return {attributes["name"]: attributes["value"]}


def _parse_leniently(line: str, _number: int, parsed: Parsed, state: Parsed) -> bool:
    """Takes the tags whose real forms the library refuses or misreads. True means that the line is dealt with."""
    tag, _, value = line.partition(":")
    if tag == protocol.ext_x_targetduration:
        parsed["targetduration"] = _seconds(float(value))
    elif tag == protocol.ext_x_program_date_time:
        state["current_program_date_time"] = _date(value)
    elif tag == protocol.ext_x_key:
        key = _attributes(value)
        if key["method"] == "NONE" or _is_plain(key) or not _is_plain(state["current_key"] or {}):
            state["current_key"] = key  # A vendor's key stands beside the plain one, and does not replace it.
    else:
        return False
    return True


def _segments(parsed: Iterable[Parsed], first_number: int) -> Iterator[Segment]:
    offset = 0
    for number, segment in enumerate((each for each in parsed if "uri" in each), first_number):
        if byte_range := _byte_range(segment, offset):
            offset = byte_range.stop
        date, header = segment.get("current_program_date_time"), segment.get("init_section")
        yield Segment(
            number,
            Resource(segment["uri"], byte_range),
            _seconds(segment.get("duration", 0.0)),
            date and date.timestamp(),
            header and Resource(header["uri"], _byte_range(header, 0)),
            _key(segment.get("key")),
            segment["discontinuity"],
            bool(segment["gap_tag"]),
        )


def _merit(stream: Parsed) -> tuple[bool, bool, int]:
    """The best variant without video, or else the smallest with it."""
    info = stream["stream_info"]
    audio = [bool(_AUDIO_CODEC.search(codec)) for codec in info.get("codecs", "mp4a").split(",")]
    video, bandwidth = "resolution" in info or not all(audio), info.get("bandwidth", 0)
    return any(audio) or "audio" in info, not video, -bandwidth if video else bandwidth


def _attributes(text: str) -> dict[str, str]:
    pairs = (pair.partition("=") for pair in parser.ATTRIBUTELISTPATTERN.findall(text))
    return {parser.normalize_attribute(name): parser.remove_quotes(value.strip()) for name, _, value in pairs}


def _seconds(seconds: float) -> float:
    if not 0 <= seconds <= MAX_SEGMENT_S:
        raise Outage(Reason.BAD_PLAYLIST, f"a segment's length is not between 0 and {MAX_SEGMENT_S:g} s")
    return seconds


def _date(text: str) -> datetime | None:
    """Encoders whose clock was never set write 1970. The time of arrival is then the better one."""
    try:
        date = parse_utc(text.strip().upper())
    except ValueError:
        return None
    return datetime.fromtimestamp(date, UTC) if _FIRST_DATE_S < date < _LAST_DATE_S else None


def _byte_range(attributes: Parsed, default_offset: int) -> range | None:
    if "byterange" not in attributes:
        return None
    length, _, offset = attributes["byterange"].partition("@")
    start = int(offset) if offset else default_offset
    return range(start, start + int(length))


def _is_plain(key: Mapping[str, str]) -> bool:
    return key.get("method") == "AES-128" and key.get("keyformat", "identity") == "identity"


def _key(key: Mapping[str, str] | None) -> Key | None:
    if not key or key["method"] == "NONE":
        return None
    if not _is_plain(key):
        raise Outage(Reason.UNREADABLE, "the stream is protected by DRM")
    return Key(key["uri"], int(key["iv"], 16) if "iv" in key else None)
