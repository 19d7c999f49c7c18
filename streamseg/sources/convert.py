"""Turns frames or arrays of any rate, layout and sample format into blocks."""

from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from streamseg.errors import InputError
from streamseg.grid import SAMPLE_RATE, Block, Floats
from streamseg.sources.downmix import Downmixer

MAX_CHANNELS = 64
MIN_RATE, MAX_RATE = 1_000, 768_000


class Converter:
    """For one run of audio, whose format may change on the way. `channel` counts from 1; None mixes them all."""

    def __init__(self, *, channel: int | None = None, block_s: float = 0.0) -> None:
        """Frames are gathered until they fill `block_s`: Python's cost per call is far above its cost per sample."""
        self._channel, self._block_s = channel, block_s
        self._downmixer = Downmixer()
        self._format: tuple[int, str, str] | None = None
        self._fifo = av.AudioFifo()
        self._resampler = av.AudioResampler()
        self._kept: list[int] | slice = slice(None)

    def push_frame(self, frame: av.AudioFrame) -> list[Block]:
        blocks: list[Block] = []
        shape = (frame.sample_rate, frame.layout.name, frame.format.name)
        if shape != self._format:
            blocks += self._drain()
            self._begin(frame)
            self._format = shape
        frame.pts = None
        self._fifo.write(frame)
        if self._fifo.samples >= self._block_s * shape[0]:
            blocks += self._resample(self._fifo.read())
        return blocks

    def push_array(self, samples: NDArray[Any], sample_rate: int) -> list[Block]:
        """Take `(samples,)` or `(samples, channels)`: floats with full scale at 1, or integers."""
        packed = _as_floats(samples if samples.ndim == 2 else samples[:, None])
        _check(sample_rate, packed.shape[1], self._channel)
        if not len(packed):
            return []
        if sample_rate == SAMPLE_RATE and self._format is None:
            return self._downmixer.push(packed.T if self._channel is None else packed.T[[self._channel - 1]])
        frame = av.AudioFrame.from_ndarray(packed.reshape(1, -1), "flt", f"{packed.shape[1]} channels")
        frame.sample_rate = sample_rate
        return self.push_frame(frame)

    def flush(self) -> list[Block]:
        """End the run. Call it before a gap and at the end."""
        return self._drain() + self._downmixer.flush()

    def _begin(self, frame: av.AudioFrame) -> None:
        names = [channel.name for channel in frame.layout.channels]
        _check(frame.sample_rate, len(names), self._channel)
        full_range = [index for index, name in enumerate(names) if not name.startswith("LFE")]
        if self._channel is not None:
            self._kept = [self._channel - 1]
        else:
            self._kept = full_range if 0 < len(full_range) < len(names) else slice(None)
        self._fifo = av.AudioFifo()
        # PyAV can overrun the planes of 8 or more channels, so those stay packed.
        self._resampler = av.AudioResampler("fltp" if len(names) < 8 else "flt", frame.layout, SAMPLE_RATE)

    def _drain(self) -> list[Block]:
        if self._format is None:
            return []
        self._format = None
        return (self._resample(self._fifo.read()) if self._fifo.samples else []) + self._resample(None)

    def _resample(self, frame: av.AudioFrame | None) -> list[Block]:
        blocks: list[Block] = []
        for converted in self._resampler.resample(frame):
            samples = np.asarray(converted.to_ndarray(), np.float32)
            if not converted.format.is_planar:
                samples = samples.reshape(converted.samples, -1).T
            blocks += self._downmixer.push(samples[self._kept])
        return blocks


def _check(sample_rate: int, channels: int, channel: int | None) -> None:
    if not MIN_RATE <= sample_rate <= MAX_RATE:
        raise InputError(f"a sample rate of {sample_rate} Hz is outside {MIN_RATE} to {MAX_RATE}")
    if not 1 <= channels <= MAX_CHANNELS:
        raise InputError(f"{channels} channels is outside 1 to {MAX_CHANNELS}; an array must be (samples, channels)")
    if channel is not None and not 1 <= channel <= channels:
        raise InputError(f"there is no channel {channel}; the audio has {channels}")


def _as_floats(samples: NDArray[Any]) -> Floats:
    if samples.dtype.kind == "f":
        return np.ascontiguousarray(samples, np.float32)
    if samples.dtype not in (np.uint8, np.int16, np.int32):
        raise InputError(f"samples must be floats, int16, int32 or uint8, not {samples.dtype}")
    limits = np.iinfo(samples.dtype)
    half = (limits.max - limits.min + 1) // 2
    return (np.ascontiguousarray(samples, np.float32) - np.float32(limits.min + half)) / np.float32(half)
