"""Holds a recording's frames as they were decoded, until it is known which clips they are in."""

from collections import deque
from collections.abc import Iterable, Iterator

import av

from streamseg.audio.convert import CHUNK_SAMPLES
from streamseg.audio.losses import Decoded
from streamseg.grid import SAMPLE_RATE, Missing


class Tape:
    def __init__(self) -> None:
        self._frames: deque[tuple[float, av.AudioFrame]] = deque()
        self._end_s = 0.0

    def record(self, frames: Iterable[Decoded]) -> Iterator[Decoded]:
        """Keep the frames and pass them on, joined into long ones: Python's cost is by the frame."""
        fifo, room = av.AudioFifo(), 0
        for frame in frames:
            if isinstance(frame, Missing):
                yield from map(self.add, fifo.read_many(0, partial=True))
                yield self.add(frame)
                continue
            frame.pts = None
            try:
                fifo.write(frame)
            except ValueError:  # Another rate, layout or sample format.
                yield from map(self.add, fifo.read_many(0, partial=True))
                (fifo := av.AudioFifo()).write(frame)
            if (room := room - frame.samples) <= 0:
                room = min(CHUNK_SAMPLES, frame.sample_rate)
                yield from map(self.add, fifo.read_many(0, partial=True))
        yield from map(self.add, fifo.read_many(0, partial=True))

    def add(self, frame: Decoded) -> Decoded:
        if isinstance(frame, Missing):
            self._end_s += frame.sample_count / SAMPLE_RATE
        else:
            self._frames.append((self._end_s, frame))
            self._end_s += frame.samples / frame.sample_rate
        return frame

    def between(self, start_s: float, end_s: float) -> Iterator[av.AudioFrame]:
        for at_s, frame in self._frames:
            if at_s >= end_s:
                return
            first = max(0, round((start_s - at_s) * frame.sample_rate))
            last = min(frame.samples, round((end_s - at_s) * frame.sample_rate))
            if first < last:
                yield _part(frame, first, last)

    def forget(self, before_s: float) -> None:
        while len(self._frames) > 1 and self._frames[1][0] < before_s:
            self._frames.popleft()


def _part(frame: av.AudioFrame, first: int, last: int) -> av.AudioFrame:
    if last - first == frame.samples:
        return frame
    fifo = av.AudioFifo()
    frame.pts = None
    fifo.write(frame)
    if first:
        fifo.read(first)
    return fifo.read_many(last - first)[0]
