"""Writes frames to an audio file, with their own rate, channels and depth unless others are asked for."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from streamseg.audio.downmix import Downmixer, mix_whole_hops
from streamseg.errors import InputError
from streamseg.files import make_folder
from streamseg.grid import Audio, Block

AUDIO_FORMATS = {"wav": "wav", "flac": "flac", "mp3": "mp3", "m4a": "ipod"}
"""FFmpeg's muxer for each suffix."""

_LOSSY_CODECS = {"mp3": "libmp3lame", "m4a": "aac"}
_LOSSY_BIT_RATE_PER_CHANNEL = 96_000
_PCM_CODECS = {"s16": "pcm_s16le", "s32": "pcm_s24le", "flt": "pcm_f32le"}
# Lossy decoders give planar floats, and 16 bits hold all that is in those.
_DEPTHS = {"s32": "s32", "s32p": "s32", "s64": "s32", "flt": "flt", "dbl": "flt"}


@dataclass(frozen=True)
class Encoding:
    kind: str = "wav"
    rate: int | None = None
    mono: bool = False


class AudioWriter:
    """One file, in the format of its first frame. With a `channel`, only that one is written."""

    def __init__(self, path: Path, encoding: Encoding, channel: int | None, first: av.AudioFrame) -> None:
        self.path, self._kind, self._channel = path, encoding.kind, channel
        count, self._rate = first.layout.nb_channels, encoding.rate or first.sample_rate
        unnamed = first.layout.name == f"{count} channels" and count <= 8  # Encoders want to know which is which.
        self._layout = av.AudioLayout(f"{count}c") if unnamed else first.layout
        depth = "s16" if encoding.rate or encoding.mono else _DEPTHS.get(first.format.name, "s16")
        self._mixer = Downmixer() if encoding.mono and count > 1 and channel is None else None
        self._depth = "flt" if self._mixer else depth
        self._resampler: av.AudioResampler | None = None
        self._source_format: tuple[str, av.AudioLayout, int] | None = None
        self._written = 0
        with self._naming_errors():
            make_folder(path.parent)
            options = {"fflags": "+bitexact"} | ({"rf64": "auto"} if self._kind == "wav" else {})
            self._container = av.open(f"file:{path}", "w", AUDIO_FORMATS[self._kind], options)
            self._stream = self._add_stream(depth, av.AudioLayout("mono") if self._mixer or channel else self._layout)

    def write(self, frame: av.AudioFrame) -> None:
        with self._naming_errors():
            if (source_format := (frame.format.name, frame.layout, frame.sample_rate)) != self._source_format:
                self._resample(None)
                self._resampler = av.AudioResampler(self._depth, self._layout, self._rate, threads=1)
                self._source_format = source_format
            frame.pts = None
            self._resample(frame)

    def close(self) -> None:
        with self._naming_errors():
            self._resample(None)
            for block in self._mixer.flush() if self._mixer else ():
                self._encode(block_frame(block, self._rate))
            self._container.mux(self._stream.encode(None))
            self._container.close()

    def _add_stream(self, depth: str, layout: av.AudioLayout) -> av.AudioStream:
        codec = _PCM_CODECS[depth] if self._kind == "wav" else _LOSSY_CODECS.get(self._kind, self._kind)
        stream = self._container.add_stream(codec, self._rate, layout=layout)
        assert isinstance(stream, av.AudioStream)
        if self._kind in _LOSSY_CODECS:
            stream.codec_context.bit_rate = min(_LOSSY_BIT_RATE_PER_CHANNEL, 3 * self._rate) * layout.nb_channels
        elif self._kind == "flac":
            stream.codec_context.format = av.AudioFormat("s16" if depth == "s16" else "s32")
        self._container.start_encoding()
        return stream

    def _resample(self, frame: av.AudioFrame | None) -> None:
        for packed in filter(None, self._resampler.resample(frame)) if self._resampler else ():
            if self._mixer:  # A plain mean would cancel a leg that is inverted, and halve one beside a dead leg.
                lfe = tuple(at for at, channel in enumerate(self._layout.channels) if channel.name.startswith("LFE"))
                self._mixer.add(np.ascontiguousarray(packed.to_ndarray().reshape(packed.samples, -1).T), lfe=lfe)
                for block in mix_whole_hops([self._mixer])[0]:
                    self._encode(block_frame(block, self._rate))
            else:
                self._encode(packed if self._channel is None else _one_channel(packed, self._channel))

    def _encode(self, frame: av.AudioFrame) -> None:
        frame.pts, frame.time_base = self._written, self._stream.codec_context.time_base
        self._written += frame.samples
        self._container.mux(self._stream.encode(frame))

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"its clips cannot be written: {error.strerror}") from None
        except av.FFmpegError:
            with suppress(av.FFmpegError):
                self._container.close()
            raise InputError(f"{self._kind} cannot hold this rate and these channels; use wav") from None


def block_frame(block: Block, rate: int) -> av.AudioFrame:
    """What is missing becomes zeros."""
    samples = block.samples if isinstance(block, Audio) else np.zeros(block.sample_count, np.float32)
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples)[None], "flt", "mono")
    frame.sample_rate = rate
    return frame


def _one_channel(frame: av.AudioFrame, channel: int) -> av.AudioFrame:
    count = frame.layout.nb_channels
    samples = frame.to_ndarray()[:, min(channel, count) - 1 :: count].copy()
    mono = av.AudioFrame.from_ndarray(samples, frame.format.name, "mono")
    mono.sample_rate = frame.sample_rate
    return mono
