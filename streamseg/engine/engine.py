"""Steps any number of streams through one model, in batches.

Any chunking, alone or in a batch, gives the same timeline. A gap flushes its stream and starts it afresh.
"""

import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from streamseg.engine.pipeline import Hops, Pipeline
from streamseg.engine.spans import SpanJoiner
from streamseg.features.stage import new_state
from streamseg.grid import DELAY_HOPS, HOP_SAMPLES, HOPS_PER_S, Audio, Block, Floats, Missing
from streamseg.model import Model
from streamseg.options import SILENCE_DBFS
from streamseg.timeline.stretches import Event

BATCH_HOPS = 256
"""Hops in one call of the pipeline, over all its streams. More would fall out of the CPU's cache."""
BATCH_STREAMS = 64


@dataclass(eq=False)
class Stream:
    """A handle from `Engine.open`."""

    row: int
    spans: SpanJoiner
    position_samples: int = 0
    """How much time has been pushed, gaps included."""
    lost_samples: int = 0
    run_hops: int = 0
    """Hops stepped since the start or the last gap."""
    ragged: bool = False
    """Whether the last block stopped inside a hop, so that the stream cannot go on without a flush."""


class Engine:
    """Turns blocks of audio into spans, for one model and any number of streams.

    It owns every stream's state, as one row of its arrays, so that streams can share one call of the pipeline.
    """

    def __init__(self, model: Model, *, silence_dbfs: float = SILENCE_DBFS) -> None:
        # Once glibc has seen a large block freed, it keeps smaller ones for reuse. Otherwise each batch is built in
        # fresh pages from the kernel, which costs a fifth of all the time.
        np.empty(30 << 20, np.uint8)
        self.model = model
        self._pipeline = Pipeline(model, silence_dbfs)
        self._state = new_state(self._pipeline.state_shapes, 0)
        self._rows = 0
        self._free_rows: list[int] = []

    def open(self, *, max_span_s: float | None = None) -> Stream:
        """Start a stream. With `max_span_s`, a longer span is reported in pieces."""
        if not self._free_rows:
            count = min(max(self._rows, 1), BATCH_STREAMS)
            more = new_state(self._pipeline.state_shapes, count)
            self._state = {name: np.concatenate((array, more[name])) for name, array in self._state.items()}
            self._free_rows = list(range(self._rows, self._rows + count))[::-1]
            self._rows += count
        max_span_hops = sys.maxsize if max_span_s is None else max(1, int(max_span_s * HOPS_PER_S))
        return Stream(self._free_rows.pop(), SpanJoiner(self.model, max_span_hops))

    def push(self, blocks: Mapping[Stream, Block]) -> dict[Stream, list[Event]]:
        """Advance each stream by one block, and return the events that became final."""
        events: dict[Stream, list[Event]] = {stream: [] for stream in blocks}
        by_length: dict[int, dict[Stream, Audio]] = defaultdict(dict)
        for stream, block in blocks.items():
            if isinstance(block, Missing):
                events[stream] += self._skip(stream, block)
            elif len(block.power):
                if stream.ragged:
                    events[stream] += self._flush(stream)
                stream.position_samples += len(block.samples)
                stream.ragged = len(block.samples) % HOP_SAMPLES != 0
                by_length[len(block.power)][stream] = block
        for hops, group in by_length.items():
            streams = list(group)
            size = max(1, min(BATCH_STREAMS, BATCH_HOPS // hops))
            for batch in (streams[at : at + size] for at in range(0, len(streams), size)):
                samples = np.stack([_whole_hops(group[stream]) for stream in batch])
                self._step(batch, samples, np.stack([group[stream].power for stream in batch]), events)
        return events

    def close(self, stream: Stream) -> list[Event]:
        """Report the rest of the stream. Its handle must not be pushed to again."""
        events = self._flush(stream)
        self._free_rows.append(stream.row)
        return events

    def _skip(self, stream: Stream, missing: Missing) -> list[Event]:
        if not missing.sample_count:
            return []
        events = [*self._flush(stream), stream.spans.skip(missing)]
        stream.position_samples += missing.sample_count
        stream.lost_samples += missing.sample_count
        return events

    def _flush(self, stream: Stream) -> list[Event]:
        """Push the last hops through the stages' look-ahead with zeros, and reset the stream's state."""
        if not stream.run_hops:
            return []
        events: dict[Stream, list[Event]] = {stream: []}
        zeros = np.zeros((1, DELAY_HOPS * HOP_SAMPLES), np.float32)
        self._step([stream], zeros, zeros[:, :DELAY_HOPS], events)
        for array in self._state.values():
            array[stream.row] = 0
        stream.run_hops, stream.ragged = 0, False
        return events[stream] + stream.spans.close(stream.position_samples)

    def _step(
        self, streams: Sequence[Stream], samples: Floats, power: Floats, events: dict[Stream, list[Event]]
    ) -> None:
        rows = [stream.row for stream in streams]
        everyone = rows == list(range(self._rows))
        state = self._state if everyone else {name: array[rows] for name, array in self._state.items()}
        for at in range(0, power.shape[1], BATCH_HOPS):
            part = samples[:, at * HOP_SAMPLES : (at + BATCH_HOPS) * HOP_SAMPLES]
            hops = self._pipeline(part, power[:, at : at + BATCH_HOPS], state)
            for index, stream in enumerate(streams):
                events[stream] += _join(stream, hops, index)
        if not everyone:
            for name, array in state.items():
                self._state[name][rows] = array


def _join(stream: Stream, hops: Hops, index: int) -> list[Event]:
    before_start = max(0, DELAY_HOPS - stream.run_hops)
    stream.run_hops += hops.labels.shape[1]
    if stream.run_hops <= DELAY_HOPS:
        return []
    real = index, slice(before_start, None)
    return stream.spans.add(hops.labels[real], hops.probability[real], hops.power[real], stream.position_samples)


def _whole_hops(audio: Audio) -> Floats:
    short = -len(audio.samples) % HOP_SAMPLES
    return np.pad(audio.samples, (0, short)) if short else audio.samples
