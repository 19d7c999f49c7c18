"""Notices that an input holds less audio than it should."""

import re
from itertools import takewhile

import av
from av.container import InputContainer

from streamseg.audio import ogg
from streamseg.audio.losses import TAGS
from streamseg.audio.stored import StoredFile, mp4_boxes

SLACK_S = 0.5
TAIL_SLACK_S = 2.0
"""Sound may end this long before the picture, or before a stream's last bytes."""

_LAST_PACKET_BYTES = 4_096
_STATE_A_LENGTH = frozenset({"ape", "avi", "caf", "flac", "flv", "matroska", "mov", "mxf", "nistsphere", "tta", "wv"})
_END_WITH_THEIR_DATA = frozenset({"aac", "flac", "flv", "loas", "matroska", "mpeg", "mpegts"})


def stated_length_s(stream: av.AudioStream) -> float | None:
    """The length in the header. Where there is none, FFmpeg gives a guess from the bit rate, which is left out."""
    container, name = stream.container, _family(stream)
    assert isinstance(container, InputContainer)
    if name not in _STATE_A_LENGTH and not (name == "mp3" and stream.start_time):  # Only an MP3 header sets a start.
        return None
    if name == "matroska" and (tag := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", ""))):
        return 3_600 * int(tag[1]) + 60 * int(tag[2]) + float(tag[3])
    ticks = stream.frames if name == "avi" else stream.duration  # An AVI's duration is cut to fit the file.
    seconds = float(ticks * stream.time_base) if ticks and stream.time_base else (container.duration or 0) / 1e6
    bit_rates = [other.codec_context.bit_rate or 0 for other in container.streams if other.codec_context]
    bits = seconds * sum(bit_rates)
    guessed = name in _END_WITH_THEIR_DATA and 0 <= 8 * (container.size or 0) - bits < 0.02 * bits
    return seconds if seconds and not guessed else None


def ends_early(stream: av.AudioStream, heard_s: float) -> str | None:
    """A sentence for the user, if less was heard than the header states."""
    stated_s = stated_length_s(stream) or 0.0
    if _family(stream) in ("matroska", "flv"):  # They state the time at the end.
        stated_s -= max(0.0, float((stream.start_time or 0) * (stream.time_base or 0)))
    if heard_s + (TAIL_SLACK_S if stream.container.streams.video else SLACK_S) < stated_s:
        return f"it may be cut short: its audio ends at {heard_s:.1f} s, but its header states {stated_s:.1f} s"
    return None


def bad_tail(stream: av.AudioStream, heard_s: float, file: StoredFile, start: int, last: int, end: int) -> str | None:
    """The same from the bytes of a container that runs from `start` to `end`, and whose last packet is at `last`."""
    family = _family(stream)
    if (stated_end := _stated_end(family, file, start)) > end:
        return f"it is cut short: it is {stated_end - end:,} bytes shorter than it states"
    if family == "ogg":
        at = ogg.pages_end(file.peek, last, end)
        if at < end and not file.peek(16, at).startswith(TAGS):
            return f"it is cut short or damaged: its last {end - at:,} bytes cannot be read"
    elif family in _END_WITH_THEIR_DATA and end - last > _LAST_PACKET_BYTES and not stated_length_s(stream):
        tagged = family == "aac" and any(tag in file.peek(_LAST_PACKET_BYTES, last) for tag in TAGS)
        if (end - last) * heard_s > TAIL_SLACK_S * (last - start) and not tagged:
            return f"no audio can be read from its last {end - last:,} bytes"
    return None


def _stated_end(family: str, file: StoredFile, start: int) -> int:
    """For ASF and fragmented MP4, whose length FFmpeg takes from what is there."""
    if family == "asf":
        data_at = start + int.from_bytes(file.peek(8, start + 16), "little")
        return data_at + int.from_bytes(file.peek(8, data_at + 16), "little")
    boxes = takewhile(lambda box: box[0] != b"ftyp" or box[1] == start, mp4_boxes(file.peek, start))
    return max((at + int.from_bytes(file.peek(4, at)) for name, at in boxes if name == b"mdat"), default=0)


def _family(stream: av.AudioStream) -> str:
    return stream.container.format.name.partition(",")[0]
