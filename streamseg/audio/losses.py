"""Works out how much time was lost to damage, so that the audio after it keeps its place.

A clock says how far the source has run ahead of the audio decoded so far: its lead. A lead that rises and stays
up is lost time. One that falls is a restart, such as a new Ogg chain or a wrapped timestamp, and costs nothing.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeAlias

import av

from streamseg.grid import DECODE_ERROR, SAMPLE_RATE, Missing

Packet: TypeAlias = "av.Packet[av.AudioStream]"
Decoded = av.AudioFrame | Missing

JITTER_S = 0.05
"""Timestamps wander this much in healthy streams. Smaller losses are reported once they add up to it."""
ROUNDING_S = 0.002
CONFIRM_S = 1.0
"""How long a jump must last. One damaged timestamp jumps and comes back."""
DRIFT = 3e-4
"""The clock that stamps the audio and the one that sampled it may differ by this share."""

_TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICSBEGIN")
_LARGEST_MPEG_FRAME_BYTES = 2_881


class Timed(NamedTuple):
    frame: av.AudioFrame | None
    """None stands for the start or the end of the input."""
    duration_s: float
    lead_s: float
    after_damage: bool


class StampClock:
    """For containers that store timestamps."""

    def __init__(self, stream: av.AudioStream) -> None:
        self._tick_s = float(stream.time_base or 0)
        self._decoded_s = 0.0
        self.lead_s = 0.0

    def start(self, packet: Packet) -> None:
        self.lead_s = (packet.pts or 0) * self._tick_s

    def fail(self, packet: Packet) -> None:
        self.lead_s += (packet.duration or 0) * self._tick_s

    def advance(self, packet: Packet, frame: av.AudioFrame, duration_s: float) -> float:
        if (pts := frame.pts) is not None:
            self.lead_s = pts * self._tick_s - self._decoded_s
        self._decoded_s += duration_s
        return self.lead_s


class ByteClock:
    """For bare streams such as MP3, whose timestamps FFmpeg makes up: lost bytes at the recent bit rate.

    This is exact for a constant bit rate. Tags, which stand between joined files, are not lost audio.
    """

    def __init__(self, stream: av.AudioStream, path: Path | None) -> None:
        self._mpeg = stream.codec_context.name.startswith("mp")
        self._path = path if stream.container.format.name == "aac" and path and path.is_file() else None
        self._end: int | None = None
        self._packet: object = None
        self._bytes, self._seconds = 0.0, 0.0
        self._tag_frames = 0
        self.lead_s = 0.0

    def start(self, packet: Packet) -> None:
        pass

    def fail(self, packet: Packet) -> None:
        self._follow(packet)
        self._lose(packet.size, bytes(packet))

    def advance(self, packet: Packet, frame: av.AudioFrame, duration_s: float) -> float:
        if packet is not self._packet:
            self._packet, size = packet, packet.size
            if self._path:
                self._follow(packet)
            if self._mpeg and size > _LARGEST_MPEG_FRAME_BYTES and self._seconds:  # The decoder skipped zeros.
                self._lose(size - duration_s * self._bytes / self._seconds, b"")
                return self.lead_s
            self._bytes += size
        if self._tag_frames:
            self._tag_frames -= 1
        self._seconds += duration_s
        if self._seconds > 60:
            self._bytes, self._seconds = self._bytes / 2, self._seconds / 2
        return self.lead_s

    def _follow(self, packet: Packet) -> None:
        """The ADTS demuxer skips what is not a frame without a word. Only the positions in the file show it."""
        if self._path and packet.pos is not None:
            if self._end is not None and packet.pos > self._end:
                with self._path.open("rb") as file:
                    file.seek(self._end)
                    self._lose(packet.pos - self._end, file.read(16))
            self._end = packet.pos + packet.size

    def _lose(self, size: float, head: bytes) -> None:
        if head.startswith(_TAGS) or self._tag_frames:
            self._tag_frames = 3  # A cover picture comes in many packets, and one may happen to decode.
        elif self._bytes:
            self.lead_s += size * self._seconds / self._bytes


def missing(seconds: float, reason: str = DECODE_ERROR) -> Missing:
    return Missing(round(seconds * SAMPLE_RATE), reason)


def with_losses(frames: Iterable[Timed], max_loss_s: float) -> Iterator[Decoded]:
    """The frames, with the lost time between them. A jump beyond `max_loss_s` is taken for a restart."""
    accounted_s: float | None = None
    held: deque[Timed] = deque()
    held_s = 0.0
    for timed in frames:
        frame, duration_s, lead_s, after_damage = timed
        if accounted_s is None:
            accounted_s = lead_s
        if not held and not after_damage and frame and -JITTER_S < (error_s := lead_s - accounted_s) < JITTER_S:
            accounted_s += DRIFT * (duration_s if error_s > 0 else -duration_s)
            yield frame
            continue
        held.append(timed)
        held_s += duration_s
        while held and (held_s >= CONFIRM_S or frame is None or _in_step(held[0], accounted_s)):
            least_s, most_s = min(later.lead_s for later in held), max(later.lead_s for later in held)
            first = held.popleft()
            # At the very end nothing can confirm a jump, so only a large one counts.
            margin_s = ROUNDING_S if first.after_damage else JITTER_S if frame else CONFIRM_S
            if least_s > accounted_s + margin_s:
                if least_s - accounted_s <= max_loss_s:
                    yield missing(least_s - accounted_s)
                accounted_s = least_s
            elif most_s < accounted_s - margin_s:
                accounted_s = most_s
            held_s -= first.duration_s
            if first.frame:
                yield first.frame


def _in_step(timed: Timed, accounted_s: float) -> bool:
    return abs(timed.lead_s - accounted_s) < (ROUNDING_S if timed.after_damage else JITTER_S)
