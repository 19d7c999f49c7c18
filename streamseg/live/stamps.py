"""Gives one run's records their UTC fields. Each starts where the last one ended, unless a clock has stepped."""

from streamseg.grid import SAMPLE_RATE
from streamseg.live.clock import Clock
from streamseg.timeline.records import Record
from streamseg.timeline.utc import DAY_S, format_utc


class Stamper:
    def __init__(self, clock: Clock, delay_s: float) -> None:
        self._clock, self._delay_s = clock, delay_s
        self._reported: float | None = None

    @property
    def reported_utc(self) -> float:
        """Where the spans and gaps so far end."""
        return self._utc(self._time(0) if self._reported is None else self._reported)

    def at_reported(self, record: Record) -> Record:
        """For a `start` or a `change`, which stand where the next span or gap will begin."""
        self._reported = self._time(0) if self._reported is None else self._reported
        return record | {"start_utc": format_utc(self.reported_utc)}

    def utc(self, seconds: float) -> float:
        """The UTC of a recent moment of the run."""
        return self._utc(self._time(seconds))

    def stretch(self, record: Record) -> list[Record]:
        """The next span or gap, in one piece for each UTC day that it touches."""
        start, end, start_utc = record["start"], record["end"], self.reported_utc
        self._reported = max(self._time(end), (self._reported or self._time(0)) + (end - start) / 2)
        end_utc, pieces = self.reported_utc, []
        while (midnight := (start_utc // DAY_S + 1) * DAY_S) < end_utc:
            share = (midnight - start_utc) / (end_utc - start_utc)
            cut = round((start + share * (end - start)) * SAMPLE_RATE) / SAMPLE_RATE
            pieces.append((start, cut, start_utc, midnight))
            start, start_utc = cut, midnight
        return [
            record | {"start": start, "end": end, "start_utc": format_utc(start_utc), "end_utc": format_utc(end_utc)}
            for start, end, start_utc, end_utc in (*pieces, (start, end, start_utc, end_utc))
        ]

    def _time(self, seconds: float) -> float:
        assert self._clock.origin is not None
        return self._clock.origin + seconds

    def _utc(self, at: float) -> float:
        return round(at + self._clock.utc_offset_s - self._delay_s, 3)
