"""Decodes one audio track of an open container, packet by packet, and carries on after damage."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Discard

from streamseg.audio.convert import convert
from streamseg.audio.losses import ByteClock, Decoded, Packet, StampClock, Timed, with_losses
from streamseg.errors import InputError
from streamseg.grid import Block

LIVE_MAX_LOSS_S = 10.0
"""A live source that lost more has stalled, which its reader reports. So a longer jump is a restart."""
FILE_MAX_LOSS_S = 3_600.0
LIVE_MAX_FAILURES = 500
"""Packets in a row that do not decode, after which a live source is better opened afresh."""

_WITHOUT_TIMESTAMPS = frozenset({"aac", "ac3", "dts", "eac3", "loas", "mp3", "w64", "wav"})
# Tags need not be UTF-8. PyAV 18 must be told so; 19 has no such argument.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


def open_container(file: Any, **settings: Any) -> InputContainer:
    """`av.open` for reading."""
    container: InputContainer = av.open(file, "r", **_LENIENT_TAGS, **settings)
    return container


def choose_track(container: InputContainer, track: int | None) -> av.AudioStream:
    """`track` counts the audio tracks from 1; None takes the first."""
    tracks = container.streams.audio
    if not tracks:
        raise InputError("there is no audio track")
    if track is not None and not 1 <= track <= len(tracks):
        raise InputError(f"there is no audio track {track}; the input has {len(tracks)}")
    stream = tracks[(track or 1) - 1]
    if stream.codec_context is None:
        raise InputError("there is no decoder for its audio")
    return stream


def keep_only(stream: av.AudioStream) -> None:
    """Spare the demuxer the reading of video and of other tracks."""
    for other in stream.container.streams:
        if other.index != stream.index:
            other.discard = Discard.all


def decode(
    container: InputContainer, *, track: int | None = None, channel: int | None = None, block_s: float
) -> Iterator[Block]:
    """Yield blocks of about `block_s`, for ever if need be. An error in reading is raised after the audio before it."""
    stream = choose_track(container, track)
    yield from convert(decode_packets(stream, container.demux(stream)), channel=channel, block_s=block_s)


def decode_packets(stream: av.AudioStream, packets: Iterable[Packet], path: Path | None = None) -> Iterator[Decoded]:
    """The frames as they were recorded, and the time lost between them. With no `path` the source is live."""
    return with_losses(_timed_frames(stream, packets, path), FILE_MAX_LOSS_S if path else LIVE_MAX_LOSS_S)


def _timed_frames(stream: av.AudioStream, packets: Iterable[Packet], path: Path | None) -> Iterator[Timed]:
    bare = stream.container.format.name in _WITHOUT_TIMESTAMPS
    clock = ByteClock(stream, path) if bare else StampClock(stream)
    decoder = stream.codec_context
    begun, failures = False, 0
    try:
        for packet in packets:
            try:
                frames = decoder.decode(packet)
            except av.FFmpegError:
                if path and not begun and not failures:  # A live stream may well be joined in mid-frame.
                    clock.start(packet)
                    yield Timed(None, 0.0, clock.lead_s, False)
                clock.fail(packet)
                failures += 1
                if not path and failures > LIVE_MAX_FAILURES:
                    raise InputError("the audio cannot be decoded") from None
                continue
            if not frames and bare and decoder.name.startswith("mp"):  # That decoder drops some junk in silence.
                clock.fail(packet)
            for frame in frames:
                if rate := frame.sample_rate:
                    duration_s = frame.samples / rate
                    yield Timed(frame, duration_s, clock.advance(packet, frame, duration_s), failures > 0)
                    begun, failures = True, 0
    except Exception:
        yield Timed(None, 0.0, clock.lead_s, failures > 0)
        raise
    if not begun and (failures or stream.duration or not decoder.sample_rate):  # Otherwise it is sound but empty.
        raise InputError("the audio cannot be decoded")
    yield Timed(None, 0.0, clock.lead_s, failures > 0)
