"""Turns frames or arrays of any rate, layout and sample format into blocks."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from streamseg.audio.downmix import Downmixer, mix_whole_hops
from streamseg.audio.losses import Decoded
from streamseg.errors import InputError
from streamseg.grid import DECODE_ERROR, HOP_SAMPLES, SAMPLE_RATE, Audio, Block, Floats, Missing

MAX_CHANNELS = 64
MIN_RATE, MAX_RATE = 1_000, 768_000
CHUNK_SAMPLES = 1 << 15
"""What the resampler is given at once. More would fall out of the CPU's cache."""
LIVE_SLICE_SAMPLES = 11_520
"""The same for live sources, of which there may be hundreds: its buffers grow with the most it was ever given."""
LIVE_BLOCK_S = 4.0
"""The longest block of a live source, as in a burst. `convert_pending` gives shorter ones."""
BLOCK_VALUES = 1 << 20
"""Blocks of many channels are cut shorter, to keep memory constant."""

# Two thirds of the default's work. It is within 0.5 dB of it up to 7.6 kHz, and what it adds is 90 dB down.
_SHORT_FILTER = {"filter_size": "22", "kaiser_beta": "6.5"}


def convert(frames: Iterable[Decoded], *, channel: int | None, block_s: float) -> Iterator[Block]:
    """An error from `frames` is raised after the audio before it."""
    converter = Converter(channel=channel, block_s=block_s)
    try:
        for frame in frames:
            if blocks := converter.skip(frame) if isinstance(frame, Missing) else converter.push_frame(frame):
                yield from blocks
    except Exception:
        yield from converter.flush()
        raise
    yield from converter.flush()


def convert_array(samples: NDArray[Any], sample_rate: int, *, channel: int | None, block_s: float) -> Iterator[Block]:
    """A whole recording, a block at a time."""
    converter = Converter(channel=channel)
    yield from push_long_array(converter, samples, sample_rate, block_s)
    yield from converter.flush()


def push_long_array(converter: "Converter", samples: NDArray[Any], sample_rate: int, block_s: float) -> Iterator[Block]:
    """A block at a time, so that memory does not grow with the array."""
    step = max(1, int(block_s * sample_rate))
    for at in range(0, len(samples), step):
        yield from converter.push_array(samples[at : at + step], sample_rate)


class Converter:
    """For one source, whose format may change on the way. `channel` counts from 1; None mixes them all.

    The blocks hold as much time as went in, to the nearest sample, and gaps that follow each other differ in reason.
    """

    def __init__(self, *, channel: int | None = None, block_s: float = 0.0) -> None:
        """Frames are gathered until they fill `block_s`: Python's cost per call is far above its cost per sample."""
        self._channel, self._block_s = channel, block_s
        self._begun = False
        self._resampler: _Resampler | None = None
        self._gathered: list[Floats] = []
        self._gathered_samples = 0
        self._downmixer = Downmixer()
        self._lfe: tuple[int, ...] = ()
        self._missing = Missing(0, DECODE_ERROR)

    def push_frame(self, frame: av.AudioFrame) -> list[Block]:
        frame.pts = None
        blocks: list[Block] = []
        resampler = self._resampler
        if resampler is None or not resampler.accept(frame):
            blocks = self._drain()
            resampler = self._resampler = _Resampler(frame, self._block_s, self._choose(frame.layout))
        return blocks + self._gather(resampler.read()) if resampler.wanted_samples <= 0 else blocks

    def push_array(self, samples: NDArray[Any], sample_rate: int) -> list[Block]:
        """Take `(samples,)` or `(samples, channels)`: floats with full scale at 1, or integers."""
        if samples.ndim not in (1, 2):
            raise InputError(f"samples must be (samples,) or (samples, channels), not of shape {samples.shape}")
        packed = _as_floats(samples if samples.ndim == 2 else samples[:, None])
        _check(sample_rate, packed.shape[1])
        if not len(packed):
            return []
        if sample_rate == SAMPLE_RATE and packed.shape[1] == 1 and self._channel is None and not self._resampler:
            return self._gather(packed.T.copy())  # The caller may use its array again.
        frame = av.AudioFrame.from_ndarray(packed.reshape(1, -1), "flt", f"{packed.shape[1]} channels")
        frame.sample_rate = int(sample_rate)
        return self.push_frame(frame)

    def skip(self, missing: Missing) -> list[Block]:
        """Take note of time without audio. Its gap comes with the next audio."""
        blocks = self._drain()
        rest = self._downmixer.flush()
        if self._missing.sample_count:  # Less than a hop between two gaps is too little to label.
            rest = [Missing(len(b.samples), DECODE_ERROR) if isinstance(b, Audio) else b for b in rest]
        return blocks + self._join([*rest, missing])

    def flush(self) -> list[Block]:
        """Return all that is held. Call it before a gap of your own, and at the end."""
        return self._drain() + self._join(self._downmixer.flush()) + self._gap()

    def resample(self) -> None:
        """Resample the frames so far, even if they fill no block, so that `convert_pending` takes them too."""
        if self._resampler and self._resampler.has_frames:
            self._gathered.append(self._resampler.read())

    def _choose(self, layout: av.AudioLayout) -> list[int]:
        """The channels to use. None are left if the chosen one has gone in mid-stream."""
        count, begun = layout.nb_channels, self._begun
        self._begun = True
        if self._channel is None:
            self._lfe = tuple(at for at, channel in enumerate(layout.channels) if channel.name.startswith("LFE"))
            return list(range(count))
        if 1 <= self._channel <= count:
            return [self._channel - 1]
        if not begun:
            raise InputError(f"there is no channel {self._channel}; the audio has {count}")
        return [0] if count == 1 else []

    def _drain(self) -> list[Block]:
        resampler, self._resampler = self._resampler, None
        return (self._gather(resampler.finish()) if resampler else []) + self._mix()

    def _gather(self, samples: Floats) -> list[Block]:
        self._gathered.append(samples)
        self._gathered_samples += samples.shape[1]
        limit = min(self._block_s * SAMPLE_RATE, BLOCK_VALUES / len(samples))
        return self._mix() if self._gathered_samples + max(samples.shape[1], HOP_SAMPLES) > limit else []

    def _mix(self) -> list[Block]:
        return convert_pending([self])[0]

    def _join(self, blocks: list[Block]) -> list[Block]:
        joined: list[Block] = []
        for block in blocks:
            if isinstance(block, Missing):
                joined += self._gap() if block.reason != self._missing.reason else []
                self._missing = Missing(self._missing.sample_count + block.sample_count, block.reason)
            else:
                joined += [*self._gap(), block]
        return joined

    def _gap(self) -> list[Block]:
        if not (missing := self._missing).sample_count:
            return []
        self._missing = Missing(0, missing.reason)
        return [missing]


def convert_pending(converters: Sequence[Converter]) -> list[list[Block]]:
    """The whole hops that each has resampled so far. Many small blocks are far cheaper together than one by one."""
    for converter in converters:
        if parts := converter._gathered:
            converter._gathered, converter._gathered_samples = [], 0
            converter._downmixer.add(*parts, lfe=converter._lfe)
    mixed = mix_whole_hops([converter._downmixer for converter in converters])
    return [converter._join(blocks) for converter, blocks in zip(converters, mixed, strict=True)]


class _Resampler:
    """Frames of one format to `(channels, samples)` at 16 kHz."""

    def __init__(self, frame: av.AudioFrame, block_s: float, channels: list[int]) -> None:
        self._rate, self._count = frame.sample_rate, frame.layout.nb_channels
        _check(self._rate, self._count)
        self._channels = channels
        self._fifo = av.AudioFifo()
        self._fifo.write(frame)
        self._chunk_samples = min(CHUNK_SAMPLES, round(block_s * self._rate))
        self.wanted_samples = self._chunk_samples - frame.samples
        """How many more samples would make a call of `read` worth while."""
        self._slice_samples = LIVE_SLICE_SAMPLES if 0 < block_s <= LIVE_BLOCK_S else 0  # 0 is all at once.
        self._made_samples = 0
        self._filter: av.AudioResampler | None = None
        if self._rate != SAMPLE_RATE or frame.format.name not in ("s16", "s32", "flt"):
            target = "fltp" if self._count < 8 else "flt"  # PyAV can overrun the planes of 8 or more channels.
            options = _SHORT_FILTER if self._rate > 2 * SAMPLE_RATE else None
            self._filter = av.AudioResampler(target, None, SAMPLE_RATE, options=options, threads=1)

    @property
    def has_frames(self) -> bool:
        return self._fifo.samples > 0

    def accept(self, frame: av.AudioFrame) -> bool:
        """Take the frame, unless its rate, layout or sample format is another."""
        try:
            self._fifo.write(frame)
        except ValueError:
            return False
        self.wanted_samples -= frame.samples
        return True

    def read(self) -> Floats:
        self.wanted_samples = self._chunk_samples
        frames = self._fifo.read_many(self._slice_samples, partial=True)
        return self._unpack([made for f in frames for made in self._filter.resample(f)] if self._filter else frames)

    def finish(self) -> Floats:
        """The rest, to the exact length: the filter alone rounds up, and loses input that is shorter than itself."""
        owed = max(0, round(self._fifo.samples_written * SAMPLE_RATE / self._rate) - self._made_samples)
        rest = np.concatenate((self.read(), self._unpack(self._filter.resample(None) if self._filter else [])), axis=1)
        return rest[:, :owed] if owed <= rest.shape[1] else np.pad(rest, ((0, 0), (0, owed - rest.shape[1])))

    def _unpack(self, frames: list[av.AudioFrame]) -> Floats:
        parts = [_planes(f) if f.format.is_planar else f.to_ndarray().reshape(-1, self._count).T for f in frames]
        samples = parts[0] if len(parts) == 1 else np.hstack(parts or [np.zeros((self._count, 0), np.float32)])
        self._made_samples += samples.shape[1]
        if not self._channels:
            return np.full((1, samples.shape[1]), np.nan, np.float32)  # Which becomes a gap.
        return _as_floats(samples if len(self._channels) == self._count else samples[self._channels])


def _planes(frame: av.AudioFrame) -> Floats:
    """`to_ndarray` for planar floats, in a third of its time."""
    planes: tuple[Any, ...] = frame.planes
    return np.array([np.frombuffer(plane, np.float32, frame.samples) for plane in planes])


def _check(sample_rate: int, channels: int) -> None:
    if not MIN_RATE <= sample_rate <= MAX_RATE:
        raise InputError(f"a sample rate of {sample_rate} Hz is outside {MIN_RATE} to {MAX_RATE}")
    if not 1 <= channels <= MAX_CHANNELS:
        raise InputError(f"{channels} channels is outside 1 to {MAX_CHANNELS}; an array must be (samples, channels)")


def _as_floats(samples: NDArray[Any]) -> Floats:
    if samples.dtype == np.float32:
        return np.ascontiguousarray(samples)
    if samples.dtype.kind == "f":
        with np.errstate(over="ignore"):
            return np.ascontiguousarray(samples, np.float32)
    if (samples.dtype.kind, samples.dtype.itemsize) not in (("u", 1), ("i", 2), ("i", 4)):
        raise InputError(f"samples must be floats, int16, int32 or uint8, not {samples.dtype}")
    floats = samples.astype(np.float32, order="C")
    floats *= np.float32(2.0 ** (1 - 8 * samples.dtype.itemsize))
    return floats - np.float32(1) if samples.dtype.kind == "u" else floats
