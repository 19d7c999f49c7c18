"""Decodes one audio track of an open container, and keeps the clock right across damage."""

from collections.abc import Iterator
from typing import Any, cast

import av
from av.container import InputContainer

from streamseg.errors import InputError
from streamseg.grid import SAMPLE_RATE, Block, Missing
from streamseg.sources.convert import Converter
from streamseg.sources.downmix import DECODE_ERROR

# Tags need not be UTF-8. PyAV 18 must be told so; 19 has no such argument.
_LENIENT_TAGS = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


def open_container(file: Any, **settings: Any) -> InputContainer:
    """`av.open` for reading."""
    return cast(InputContainer, av.open(file, "r", **_LENIENT_TAGS | settings))


def choose_track(container: InputContainer, track: int | None) -> av.AudioStream:
    """`track` counts the audio tracks from 1; None takes the first."""
    tracks = container.streams.audio
    if not tracks:
        raise InputError("there is no audio track")
    if not 1 <= (track or 1) <= len(tracks):
        raise InputError(f"there is no audio track {track}; the input has {len(tracks)}")
    return tracks[(track or 1) - 1]


def decode(
    container: InputContainer, *, track: int | None = None, channel: int | None = None, block_s: float
) -> Iterator[Block]:
    """Yield blocks of about `block_s`. An error in reading is raised after the audio before it."""
    stream = choose_track(container, track)
    converter = Converter(channel=channel, block_s=block_s)
    try:
        for packet in container.demux(stream):
            try:
                frames = packet.decode()
            except av.FFmpegError:
                yield from converter.flush()
                yield Missing(round((packet.duration or 0) * packet.time_base * SAMPLE_RATE), DECODE_ERROR)
                continue
            for frame in frames:
                yield from converter.push_frame(frame)
    except (av.FFmpegError, OSError):
        yield from converter.flush()
        raise
    yield from converter.flush()
