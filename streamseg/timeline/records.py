"""The engine's events, and the JSON records that they become. Time is integer samples until `record`."""

import json
from dataclasses import dataclass
from typing import Any

from streamseg.grid import SAMPLE_RATE
from streamseg.version import __version__

FORMAT = 1
Record = dict[str, Any]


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

    def record(self, source: str) -> Record:
        return {
            "type": "span",
            "source": source,
            "start": self.start,
            "end": self.end,
            "label": self.label,
            "confidence": round(self.confidence, 3),
            "level_dbfs": round(self.level_dbfs, 1),
        }


@dataclass(frozen=True, slots=True)
class Gap(Stretch):
    """A stretch whose audio is missing."""

    reason: str

    def record(self, source: str) -> Record:
        return {"type": "gap", "source": source, "start": self.start, "end": self.end, "reason": self.reason}


@dataclass(frozen=True, slots=True)
class Change:
    """A label has just begun. Its span follows when it ends."""

    start_sample: int
    label: str

    def record(self, source: str) -> Record:
        return {"type": "change", "source": source, "start": self.start_sample / SAMPLE_RATE, "label": self.label}


Event = Span | Gap | Change


def start_record(source: str, model: str, model_hash: str, **details: object) -> Record:
    header = {"format": FORMAT, "version": __version__, "model": model, "model_hash": model_hash}
    return {"type": "start", "source": source, **header, **details}


def end_record(source: str, duration_samples: int, lost_samples: int) -> Record:
    duration, lost = duration_samples / SAMPLE_RATE, lost_samples / SAMPLE_RATE
    return {"type": "end", "source": source, "duration": duration, "lost": lost}


def to_line(record: Record) -> str:
    """One line of ASCII, whatever the names and titles in it hold."""
    return json.dumps(record, allow_nan=False) + "\n"
