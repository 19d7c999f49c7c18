"""What the engine finds in a stream. Time is in samples from the start of the run, so stretches tile it exactly."""

from dataclasses import dataclass
from typing import Any

from streamseg.grid import SAMPLE_RATE
from streamseg.timeline.records import GapRecord, SpanRecord, to_json


@dataclass(frozen=True, slots=True)
class Stretch:
    start_sample: int
    end_sample: int

    @property
    def start(self) -> float:
        """Seconds from the start of the run."""
        return self.start_sample / SAMPLE_RATE

    @property
    def end(self) -> float:
        return self.end_sample / SAMPLE_RATE

    @property
    def duration(self) -> float:
        return (self.end_sample - self.start_sample) / SAMPLE_RATE


@dataclass(frozen=True, slots=True)
class Span(Stretch):
    """A stretch of audio with one label."""

    label: str
    confidence: float
    level_dbfs: float

    def stored(self, source: str) -> SpanRecord:
        return SpanRecord(
            source, self.start, self.end, self.label, round(self.confidence, 3), round(self.level_dbfs, 1)
        )

    def record(self, source: str) -> dict[str, Any]:
        """Its line of a timeline, as JSON data."""
        return to_json(self.stored(source))


@dataclass(frozen=True, slots=True)
class Gap(Stretch):
    """A stretch whose audio is missing."""

    reason: str

    def stored(self, source: str) -> GapRecord:
        return GapRecord(source, self.start, self.end, self.reason)

    def record(self, source: str) -> dict[str, Any]:
        """Its line of a timeline, as JSON data."""
        return to_json(self.stored(source))


@dataclass(frozen=True, slots=True)
class Change:
    """A label has just begun. Its span follows when it ends."""

    start_sample: int
    label: str


Event = Span | Gap | Change
