"""Which of a container's audio tracks to use."""

import re
from collections.abc import Sequence

import av
from av.container import InputContainer
from av.stream import Discard, Disposition

from streamseg.errors import InputError

_DESCRIPTION = Disposition.visual_impaired | Disposition.descriptions
_EXTRA = Disposition.comment | Disposition.hearing_impaired | Disposition.dependent
_DESCRIPTION_LANGUAGES = frozenset({"qad", "nar"})
"""How French and British broadcasters mark an audio description."""
_DESCRIPTION_TITLE = re.compile(r"audio.?des[ck]ri|descriptive", re.I)
_WITH_CHANNEL_TRACKS = ("mxf", "gxf", "mov")


def choose_track(container: InputContainer, track: int | None) -> av.AudioStream:
    """`track` counts the audio tracks from 1. None takes the one that a player would."""
    tracks = container.streams.audio
    if not tracks:
        raise InputError("there is no audio track")
    if track is not None and not 1 <= track <= len(tracks):
        raise InputError(f"there is no audio track {track}; the input has {len(tracks)}")
    stream = min(tracks, key=_drawbacks) if track is None else tracks[track - 1]
    if stream.codec_context is None:
        raise InputError("there is no decoder for its audio")
    return stream


def _drawbacks(stream: av.AudioStream) -> tuple[bool, ...]:
    """The worst first. A transport stream may announce a track that carries nothing, and so has no rate."""
    if stream.codec_context is None:
        return (True,)
    extra, default = bool(stream.disposition & _EXTRA), bool(stream.disposition & Disposition.default)
    return False, _is_description(stream), extra, not stream.codec_context.sample_rate, not default


def _is_description(stream: av.AudioStream) -> bool:
    marked = stream.disposition & _DESCRIPTION or stream.language in _DESCRIPTION_LANGUAGES
    return bool(marked or _DESCRIPTION_TITLE.search(stream.metadata.get("title", "")))


def channel_tracks(stream: av.AudioStream) -> list[av.AudioStream]:
    """The tracks that make one programme with this one. Broadcast masters keep each channel in a mono PCM track."""

    def kind(track: av.AudioStream) -> object:
        codec = track.codec_context
        return codec and (codec.name, codec.sample_rate, codec.channels, track.language, _is_description(track))

    codec, container = stream.codec_context, stream.container
    if container.format.name.startswith(_WITH_CHANNEL_TRACKS) and codec.name.startswith("pcm_") and codec.channels == 1:
        return [track for track in container.streams.audio if kind(track) == kind(stream)]
    return [stream]


def keep_only(*streams: av.AudioStream) -> None:
    """Spare the demuxer the reading of video and of other tracks."""
    for other in streams[0].container.streams:
        if other not in streams:
            other.discard = Discard.all


def describe_choice(chosen: Sequence[av.AudioStream]) -> str:
    """A sentence that names the tracks in use and the others."""
    used: list[str] = []
    others: list[str] = []
    for number, stream in enumerate(chosen[0].container.streams.audio, 1):
        facts = [stream.language, "audio description" if _is_description(stream) else None]
        detail = ", ".join(fact for fact in facts if fact and fact != "und")
        (used if stream in chosen else others).append(f"{number} ({detail})" if detail else str(number))
    text = f"using audio track {used[0]}" if len(used) == 1 else f"mixing the mono tracks {', '.join(used)}"
    return f"{text}{', and not ' if others else ''}{', '.join(others)}; --track chooses one"
