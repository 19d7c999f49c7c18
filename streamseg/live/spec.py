"""What to listen to."""

import re
import ssl
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from urllib.parse import urlsplit

from streamseg.errors import UsageError
from streamseg.secrets import fingerprint, redact_url

HTTP_SCHEMES = ("http", "https")
PACKET_SCHEMES = ("rtsp", "rtp", "udp")
PCM_FORMATS = ("u8", "s16le", "s16be", "s24le", "s24be", "s32le", "s32be", "f32le", "f32be", "alaw", "mulaw")
MAX_DELAY_S = 86_400
TITLE_ENCODING = "cp1252"


class Kind(Enum):
    FILE = auto()
    STDIN = auto()
    CARD = auto()
    HTTP = auto()
    PACKETS = auto()
    """RTSP, RTP and UDP, and the SDP files that describe RTP."""


@dataclass(frozen=True, slots=True)
class RawPcm:
    """Samples without a header."""

    rate: int
    channels: int = 1
    format: str = "s16le"


@dataclass(frozen=True, slots=True)
class SourceSpec:
    """Checked when it is made, without touching the source: a mistake raises `UsageError`."""

    name: str
    url: str = field(repr=False)
    """`mic`, `mic:NAME`, `-`, a URL or a path. It may hold a password."""
    channel: int | None = None
    track: int | None = None
    delay_s: float = 0.0
    """How long the audio took to get here. It is taken off every UTC time."""
    speed: float = 1.0
    """For a recording: how many times faster than the clock it is replayed."""
    loop: bool = False
    """Whether a file starts again at its end."""
    raw: RawPcm | None = None
    ca_file: Path | None = None
    """The certificates to trust in place of the system's."""
    title_encoding: str = TITLE_ENCODING
    """The encoding of those Icecast and SHOUTcast titles that are not UTF-8."""
    stall_s: float = 10.0
    """How long a source may give no audio before it is down. HLS gets three segments, if that is longer."""
    may_end: bool = False
    """Whether a URL that holds a finished recording is replayed once. If not, it is a stream that stopped."""

    def __post_init__(self) -> None:
        kind = self.kind
        if not self.url or re.search(r"[\x00-\x1f]", self.url):
            raise UsageError("the url is empty or holds a control character")
        if kind is Kind.FILE and self.url.lower().endswith((".pls", ".m3u")):
            raise UsageError("a local file is not followed onto the network: give the link to it, or the URL in it")
        if not self.speed > 0:
            raise UsageError("the speed must be above 0")
        if not 0 <= self.delay_s <= MAX_DELAY_S:
            raise UsageError(f"the delay must be 0 to {MAX_DELAY_S} seconds")
        if self.speed != 1 and not (kind is Kind.FILE or (kind is Kind.HTTP and self.may_end)):
            raise UsageError("only a recording has a speed")
        if self.loop and kind is not Kind.FILE:
            raise UsageError("only a file can loop")
        if self.track is not None and kind is Kind.CARD:
            raise UsageError("a sound card has channels, not tracks")
        if self.raw and kind is not Kind.STDIN:
            raise UsageError("raw PCM is read from standard input only: give - as the source")
        if self.raw and self.raw.format not in PCM_FORMATS:
            raise UsageError(f"the PCM format must be one of {', '.join(PCM_FORMATS)}")
        try:
            b"\xff".decode(self.title_encoding, "replace")
        except (LookupError, ValueError):
            raise UsageError(f"{self.title_encoding!r} is not a text encoding, such as cp1251 or shift_jis") from None
        if self.ca_file is not None:
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(self.ca_file)
            except OSError as error:
                cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
                raise UsageError(f"{self.ca_file}: {cause}") from None

    @property
    def kind(self) -> Kind:
        if self.url == "-":
            return Kind.STDIN
        if self.url.partition(":")[0] == "mic":
            return Kind.CARD
        if not re.match(r"[A-Za-z][\w+]*://", self.url):
            return Kind.PACKETS if self.url.lower().endswith(".sdp") else Kind.FILE
        try:
            parts = urlsplit(self.url)
            host, port = parts.hostname, parts.port
        except ValueError:
            raise UsageError("the URL has a bad host or port; in a password, write / ? # as %2F %3F %23") from None
        if parts.scheme not in HTTP_SCHEMES + PACKET_SCHEMES:
            known = ", ".join(HTTP_SCHEMES + PACKET_SCHEMES)
            raise UsageError(f"{parts.scheme}:// is not one of {known}; pipe other protocols in from ffmpeg")
        if not (port if parts.scheme in ("rtp", "udp") else host):
            raise UsageError("the URL lacks its host or port")
        return Kind.HTTP if parts.scheme in HTTP_SCHEMES else Kind.PACKETS


def default_name(url: str, channel: int | None, track: int | None) -> str:
    """The URL without its secrets, and whatever else it takes to keep two sources apart in a report."""
    marks = [fingerprint(url), track and f"track {track}", channel and f"channel {channel}"]
    suffix = ", ".join(mark for mark in marks if isinstance(mark, str))
    return f"{redact_url(url)} ({suffix})" if suffix else redact_url(url)
