"""Decodes one audio track of an open container, packet by packet, and carries on after damage."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import av
from av.container import InputContainer

from streamseg.audio.chunks import Peek
from streamseg.audio.convert import convert
from streamseg.audio.decoders import make_decoder
from streamseg.audio.losses import CONFIRM_S, ByteClock, Decoded, Packet, StampClock, Timed, TimedTuple, with_losses
from streamseg.audio.tracks import choose_track
from streamseg.errors import InputError
from streamseg.grid import Block

LIVE_MAX_LOSS_S = 10.0
"""A live source that lost more has stalled, which its reader reports. So a longer jump is a restart."""
LIVE_MAX_FAILURES = 500
"""Packets in a row that do not decode, after which a live source is better opened afresh."""

_WITHOUT_TIMESTAMPS = frozenset({"aac", "ac3", "dts", "eac3", "loas", "mp3", "w64", "wav"})


class Recording(NamedTuple):
    """What is known of an input that is not live."""

    streams: Sequence[av.AudioStream]
    """More than one if each holds a channel."""
    max_loss_s: float
    peek: Peek | None
    """None for a pipe."""


def open_container(file: Any, **settings: Any) -> InputContainer:
    """`av.open` for reading. Tags need not be UTF-8."""
    container: InputContainer = av.open(file, "r", metadata_errors="replace", **settings)
    return container


def decode(
    container: InputContainer, *, track: int | None = None, channel: int | None = None, block_s: float
) -> Iterator[Block]:
    """Yield blocks of about `block_s`, for ever if need be. An error in reading is raised after the audio before it."""
    stream = choose_track(container, track)
    yield from convert(decode_packets(stream, container.demux(stream)), channel=channel, block_s=block_s)


def decode_packets(
    stream: av.AudioStream, packets: Iterable[Packet], recording: Recording | None = None
) -> Generator[Decoded, None, float]:
    """The frames as they were recorded, and the time lost between them. With no `recording` the source is live.

    Returns the seconds of both.
    """
    max_loss_s = recording.max_loss_s if recording else LIVE_MAX_LOSS_S
    return with_losses(_timed_frames(stream, packets, recording), max_loss_s)


def _timed_frames(
    stream: av.AudioStream, packets: Iterable[Packet], recording: Recording | None
) -> Iterator[TimedTuple]:
    format_name, decoder = stream.container.format.name, stream.codec_context
    bare = format_name in _WITHOUT_TIMESTAMPS
    peek = recording.peek if recording and format_name == "aac" else None
    clock = ByteClock(decoder.name, peek) if bare else StampClock(stream)
    decode_packet = make_decoder(recording.streams if recording else [stream])
    begun, failures, good_lead_s = False, 0, 0.0
    try:
        for packet in packets:
            try:
                frames = decode_packet(packet)
            except av.FFmpegError:
                if recording and not begun and not failures:  # A live stream may well be joined in mid-frame.
                    clock.start(packet)
                    yield Timed(None, 0.0, clock.lead_s, False)
                good_lead_s = good_lead_s if failures else clock.lead_s
                clock.fail(packet)
                failures += 1
                if not recording and failures > LIVE_MAX_FAILURES:
                    raise InputError("the audio cannot be decoded") from None
                continue
            if not frames and bare and decoder.name.startswith("mp"):  # That decoder drops some junk in silence.
                clock.fail(packet)
            for frame in frames:
                if rate := frame.sample_rate:
                    duration_s = frame.samples / rate
                    lost_lead_s, lead_s = clock.lead_s, clock.advance(packet, frame, duration_s)
                    if failures and recording and lead_s < good_lead_s - CONFIRM_S:  # A restart would hide the loss.
                        yield Timed(None, 0.0, lost_lead_s, True)
                    yield frame, duration_s, lead_s, failures > 0
                    begun, failures = True, 0
    except Exception:
        yield Timed(None, 0.0, clock.lead_s, failures > 0)
        raise
    if not begun and (failures or stream.duration or not decoder.sample_rate):  # Otherwise it is sound but empty.
        raise InputError("the audio cannot be decoded")
    yield Timed(None, 0.0, clock.lead_s, failures > 0)
