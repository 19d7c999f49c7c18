"""Copies clips out of a recording, at its own rate and with its own channels."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from pathlib import Path

import av
import numpy as np

from streamseg.audio.file import errors_naming, read_frames
from streamseg.cutting.selection import Clip
from streamseg.errors import InputError, UsageError
from streamseg.files import replacing, short_stem
from streamseg.grid import SAMPLE_RATE, Missing
from streamseg.text import json_line

AUDIO_FORMATS = {"wav": "wav", "flac": "flac", "mp3": "mp3", "m4a": "ipod"}
"""FFmpeg's muxer for each suffix."""

_LOSSY_CODECS = {"mp3": "libmp3lame", "m4a": "aac"}
_LOSSY_BIT_RATE_PER_CHANNEL = 96_000
_PCM_CODECS = {"s16": "pcm_s16le", "s32": "pcm_s24le", "flt": "pcm_f32le"}
# Lossy decoders give planar floats, and 16 bits hold all that is in those.
_DEPTHS = {"s32": "s32", "s32p": "s32", "s64": "s32", "flt": "flt", "dbl": "flt"}


def write_clips(
    path: Path, clips: Sequence[Clip], folder: Path, kind: str, *, track: int | None, channel: int | None
) -> Path:
    """One file for each clip, and a manifest, whose path is returned. They replace those of an earlier cut."""
    stem = short_stem(path)
    manifest = folder / f"{stem}.manifest.jsonl"
    earlier = _earlier_clips(manifest, path)
    names = [f"{stem}_{round(clip.start * 1000):08}-{round(clip.end * 1000):08}.{kind}" for clip in clips]
    for index, frames in groupby(_frames_in(path, clips, track), lambda pair: pair[0]):
        _write_audio((frame for _, frame in frames), folder / names[index], kind, channel)
    with replacing(manifest) as partial:
        partial.write_text("".join(json_line(_row(path, clip, name)) for clip, name in zip(clips, names, strict=True)))
    for name in earlier.difference(names):
        (folder / name).unlink(missing_ok=True)
    return manifest


def write_joined(
    path: Path, clips: Sequence[Clip], target: Path, kind: str, *, track: int | None, channel: int | None
) -> list[dict[str, object]]:
    """All the clips as one file. Returns the manifest's rows, with each clip's `offset` in that file."""
    _write_audio((frame for _, frame in _frames_in(path, clips, track)), target, kind, channel)
    offsets = np.cumsum([0, *(clip.duration for clip in clips)]).round(6).tolist()
    return [_row(path, clip, str(target)) | {"offset": at} for clip, at in zip(clips, offsets, strict=False)]


def _row(path: Path, clip: Clip, name: str) -> dict[str, object]:
    times = {"duration": clip.duration, "start": clip.start, "end": clip.end}
    return {"audio_filepath": name, **times, "labels": clip.labels, "source": str(path.resolve())}


def _earlier_clips(manifest: Path, path: Path) -> set[str]:
    if not manifest.exists():
        return set()
    try:
        rows = [json.loads(line) for line in manifest.read_text("utf-8-sig").splitlines() if line.strip()]
        if all(row["source"] == str(path.resolve()) for row in rows):
            return {Path(row["audio_filepath"]).name for row in rows}
    except (ValueError, TypeError, KeyError):
        pass
    raise UsageError(f"{manifest} is not from a cut of this recording; choose another folder")


def _frames_in(path: Path, clips: Sequence[Clip], track: int | None) -> Iterator[tuple[int, av.AudioFrame]]:
    """The parts of the recording's frames that lie in each clip, with that clip's index."""
    index, end_s = 0, 0.0
    with errors_naming(path):
        for piece in read_frames(path, track):
            if index == len(clips):
                return
            if isinstance(piece, Missing):
                end_s += piece.sample_count / SAMPLE_RATE
                continue
            start_s, end_s = end_s, end_s + piece.samples / piece.sample_rate
            piece.pts = None
            while index < len(clips) and clips[index].start < end_s:
                first = max(0, round((clips[index].start - start_s) * piece.sample_rate))
                last = min(piece.samples, round((clips[index].end - start_s) * piece.sample_rate))
                if first < last:
                    yield index, _part(piece, first, last)
                if clips[index].end > end_s:
                    break
                index += 1


def _part(frame: av.AudioFrame, first: int, last: int) -> av.AudioFrame:
    if last - first == frame.samples:
        return frame
    fifo = av.AudioFifo()
    fifo.write(frame)
    if first:
        fifo.read(first)
    return fifo.read_many(last - first)[0]


def _write_audio(frames: Iterable[av.AudioFrame], target: Path, kind: str, channel: int | None) -> None:
    muxer, options = AUDIO_FORMATS[kind], {"rf64": "auto"} if kind == "wav" else {}
    try:
        with replacing(target) as partial, av.open(f"file:{partial}", "w", muxer, options) as container:
            stream, written = None, 0
            for frame in _uniform(frames, channel):
                stream = stream or _add_stream(container, frame, kind)
                frame.pts, frame.time_base = written, stream.codec_context.time_base
                written += frame.samples
                container.mux(stream.encode(frame))
            if stream:
                container.mux(stream.encode(None))
    except OSError as error:
        raise InputError(f"{target}: {error.strerror}") from None
    except av.FFmpegError:
        raise InputError(f"{target}: {kind} cannot hold this rate and these channels; use wav") from None


def _add_stream(container: av.container.OutputContainer, frame: av.AudioFrame, kind: str) -> av.AudioStream:
    codec = _PCM_CODECS[frame.format.name] if kind == "wav" else _LOSSY_CODECS.get(kind, kind)
    stream = container.add_stream(codec, frame.sample_rate, layout=frame.layout)
    assert isinstance(stream, av.AudioStream)
    if kind in _LOSSY_CODECS:
        per_channel = min(_LOSSY_BIT_RATE_PER_CHANNEL, 3 * frame.sample_rate)
        stream.codec_context.bit_rate = per_channel * frame.layout.nb_channels
    elif kind == "flac":
        stream.codec_context.format = av.AudioFormat("s16" if frame.format.name == "s16" else "s32")
    container.start_encoding()
    return stream


def _uniform(frames: Iterable[av.AudioFrame], channel: int | None) -> Iterator[av.AudioFrame]:
    """Packed frames, all in the format of the first, and with only `channel` if one is given."""
    target = None
    for (depth, layout, rate), run in groupby(frames, lambda f: (f.format.name, f.layout, f.sample_rate)):
        count = layout.nb_channels
        unnamed = layout.name == f"{count} channels" and count <= 8  # Encoders want to know which is which.
        target = target or (_DEPTHS.get(depth, "s16"), av.AudioLayout(f"{count}c") if unnamed else layout, rate)
        resampler = av.AudioResampler(*target, threads=1)
        for frame in chain(run, [None]):
            for converted in filter(None, resampler.resample(frame)):
                yield converted if channel is None else _one_channel(converted, channel)


def _one_channel(frame: av.AudioFrame, channel: int) -> av.AudioFrame:
    count = frame.layout.nb_channels
    samples = frame.to_ndarray()[:, min(channel, count) - 1 :: count].copy()
    mono = av.AudioFrame.from_ndarray(samples, frame.format.name, "mono")
    mono.sample_rate = frame.sample_rate
    return mono
