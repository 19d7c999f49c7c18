"""Joins one stream's labelled hops into spans, so that spans and gaps tile its time exactly."""

from itertools import pairwise

import numpy as np

from streamseg.grid import HOP_SAMPLES, Floats, Ints, Missing, to_dbfs
from streamseg.model import Model
from streamseg.timeline.labels import SILENCE
from streamseg.timeline.stretches import Change, Event, Gap, Span


class SpanJoiner:
    def __init__(self, model: Model, max_span_hops: int) -> None:
        self._labels = model.labels
        self._curve = model.confidence_curve
        self._max_span_hops = max_span_hops
        self.label: str | None = None
        """The latest final label, or None at the start and after a gap."""
        self.start_sample = 0
        """Where the open span begins. All time before it has been reported."""
        self._hops, self._probability, self._power = 0, 0.0, 0.0

    def add(self, labels: Ints, probability: Floats, power: Floats, limit_sample: int) -> list[Event]:
        """Take the next hops. No span ends after `limit_sample`, where the audio so far ends."""
        events: list[Event] = []
        changes = (labels[1:] != labels[:-1]).nonzero()[0] + 1
        for first, last in pairwise((0, *changes.tolist(), len(labels))):
            label = self._labels[labels[first]]
            if label != self.label:
                events += self.close(limit_sample)
                events.append(Change(self.start_sample, label))
                self.label = label
            while first < last:
                stop = min(last, first + self._max_span_hops - self._hops)
                self._hops += stop - first
                self._probability += sum(probability[first:stop].tolist())
                self._power += sum(power[first:stop].tolist())
                if self._hops == self._max_span_hops:
                    events += self.close(limit_sample)
                first = stop
        return events

    def close(self, limit_sample: int) -> list[Event]:
        """Report the open span, if there is one."""
        if self.label is None or not self._hops:
            return []
        end_sample = min(self.start_sample + self._hops * HOP_SAMPLES, limit_sample)
        confidence = 1.0 if self.label == SILENCE else float(np.interp(self._probability / self._hops, *self._curve))
        span = Span(self.start_sample, end_sample, self.label, confidence, to_dbfs(self._power / self._hops))
        self.start_sample = end_sample
        self._hops, self._probability, self._power = 0, 0.0, 0.0
        return [span]

    def skip(self, missing: Missing) -> Gap:
        """Report missing time. No span may be open."""
        gap = Gap(self.start_sample, self.start_sample + missing.sample_count, missing.reason)
        self.start_sample, self.label = gap.end_sample, None
        return gap
