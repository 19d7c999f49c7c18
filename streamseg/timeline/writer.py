"""Turns the engine's events into the records of a run, for files and live sources alike."""

from typing import Protocol

from msgspec.structs import replace

from streamseg.grid import SAMPLE_RATE
from streamseg.timeline.records import ChangeRecord, EndRecord, Record, StartRecord, StretchRecord
from streamseg.timeline.stretches import Change, Event, Gap
from streamseg.timeline.utc import DAY_S


class LiveTime(Protocol):
    """Gives a live run its UTC, which follows a clock and not the count of samples."""

    @property
    def reported_utc(self) -> float:
        """Where the spans and gaps so far end."""

    def advance(self, start_s: float, end_s: float) -> tuple[float, float]:
        """The UTC of the edges of the next span or gap."""


class RunWriter:
    """Makes the records that follow one `start`, and keeps the totals for its `end`.

    A file's times count from `start.start_utc`, if it has one. A live run's come from `live`, and are cut at midnight.
    """

    def __init__(self, start: StartRecord, live: LiveTime | None = None) -> None:
        self.start, self._live = start, live
        self._end_sample = self._lost_samples = 0

    def write(self, event: Event) -> list[Record]:
        source, origin_utc = self.start.source, self.start.start_utc
        if isinstance(event, Change):
            return [ChangeRecord(source, event.start_sample / SAMPLE_RATE, event.label, self._reported_utc())]
        self._end_sample = event.end_sample
        if isinstance(event, Gap):
            self._lost_samples += event.end_sample - event.start_sample
        record = event.stored(source)
        if self._live:
            start_utc, end_utc = self._live.advance(event.start, event.end)
            return [*cut_at_midnight(replace(record, start_utc=start_utc, end_utc=end_utc))]
        if origin_utc is not None:
            record = replace(record, start_utc=origin_utc + event.start, end_utc=origin_utc + event.end)
        return [record]

    def end(self) -> EndRecord:
        duration_s, lost_s = self._end_sample / SAMPLE_RATE, self._lost_samples / SAMPLE_RATE
        return EndRecord(self.start.source, duration_s, lost_s, self._reported_utc())

    def _reported_utc(self) -> float | None:
        return self._live.reported_utc if self._live else None


def cut_at_midnight(record: StretchRecord) -> list[StretchRecord]:
    """A dated span or gap, in one part for each UTC day that it touches."""
    parts, start_utc, end_utc = [], record.start_utc, record.end_utc
    assert start_utc is not None and end_utc is not None
    while (midnight := (start_utc // DAY_S + 1) * DAY_S) < end_utc:
        share = (midnight - start_utc) / (end_utc - start_utc)
        cut = round((record.start + share * (record.end - record.start)) * SAMPLE_RATE) / SAMPLE_RATE
        parts.append(replace(record, end=cut, end_utc=midnight))
        record, start_utc = replace(record, start=cut, start_utc=midnight), midnight
    return [*parts, record]
