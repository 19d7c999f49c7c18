"""Gives one run's spans and gaps their UTC. Each starts where the last one ended, unless a clock has stepped."""

from streamseg.live.clock import Clock


class Stamper:
    def __init__(self, clock: Clock, delay_s: float) -> None:
        self._clock, self._delay_s = clock, delay_s
        self._reported: float | None = None

    @property
    def reported_utc(self) -> float:
        """Where the spans and gaps so far end. The first call fixes where the run begins."""
        if self._reported is None:
            self._reported = self._time(0)
        return self.utc_at(self._reported)

    def utc(self, seconds: float) -> float:
        """The UTC of a recent moment of the run."""
        return self.utc_at(self._time(seconds))

    def advance(self, start_s: float, end_s: float) -> tuple[float, float]:
        """The UTC of the edges of the next span or gap."""
        start_utc = self.reported_utc
        self._reported = max(self._time(end_s), (self._reported or self._time(0)) + (end_s - start_s) / 2)
        return start_utc, self.reported_utc

    def _time(self, seconds: float) -> float:
        assert self._clock.origin is not None
        return self._clock.origin + seconds

    def utc_at(self, at: float) -> float:
        """The UTC of one of the clock's times."""
        return round(at + self._clock.utc_offset_s - self._delay_s, 3)
