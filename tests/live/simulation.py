"""A source and a `Clock` on simulated time."""

import numpy as np

from streamseg.grid import SAMPLE_RATE, Audio, Missing
from streamseg.live.clock import Clock
from streamseg.live.events import Arrival, Dated, Down, Opened, Paused, Reason, Timing
from streamseg.live.stamps import Stamper
from streamseg.timeline.utc import parse_utc

MIDNIGHT = parse_utc("2030-01-02")
OFFSET = MIDNIGHT - 5_000
BEGIN = 1_000.0
_ZEROS = np.zeros(200 * SAMPLE_RATE, np.float32)


class Station:
    """Its audio says when it was on air: each hop's power is that time, in UTC.

    With `date_error_s` it dates every block, by a clock that is so much fast.
    """

    def __init__(self, timing=Timing.LIVE, resume_at=None, *, block_s=0.2, jitter_s=1.0, date_error_s=None):
        self.now, self.offset = BEGIN, OFFSET
        self.block_s, self.date_error_s, self.opened = block_s, date_error_s, Opened(timing, jitter_s)
        self.clock = Clock(self.offset, resume_at)
        self.stamper = Stamper(self.clock, delay_s=0)
        self.blocks, self.edges, self.future_s, self.position = [], [], -np.inf, 0
        self.was_down = False
        self.tell(self.opened)

    @property
    def utc(self):
        return self.now + self.offset

    def tell(self, *events):
        self._record(self.clock.advance(events, self.now, self.offset))
        self.was_down |= self.clock.uptime.fault is not None

    def finish(self):
        self._record(self.clock.finish(self.now))

    def _record(self, placed):
        for block in placed:
            self.blocks.append(block)
            start, self.position = self.position, self.position + getattr(block, "sample_count", 0)
            self.edges.append(self.stamper.advance(start / SAMPLE_RATE, self.position / SAMPLE_RATE))
            self.future_s = max(self.future_s, self.edges[-1][1] - self.utc)

    def send(self, age_s, seconds=None):
        """A block that began on air `age_s` ago."""
        hops, aired = round((seconds or self.block_s) * 10), self.utc - age_s
        dates = [] if self.date_error_s is None else [Dated(aired + self.date_error_s)]
        self.tell(*dates, Arrival(Audio(_ZEROS[: hops * 1600], aired + np.arange(hops) / 10, np.zeros(hops)), self.now))

    def burst(self, seconds):
        """The last so many seconds, at once."""
        for count in range(round(seconds / self.block_s), 0, -1):
            self.send(count * self.block_s)

    def play(self, seconds, *, speed=1.0, lag_s=0.0):
        for count in range(1, round(seconds * speed / self.block_s) + 1):
            self.wait(self.block_s / speed, tell=self.block_s > 1)
            self.send(lag_s + self.block_s + count * self.block_s * (1 / speed - 1))

    def run_ahead(self, seconds):
        """What would be on air in the next so many seconds, at once."""
        for count in range(round(seconds / self.block_s)):
            self.send(-count * self.block_s)

    def damage(self, seconds):
        self.now += seconds
        self.tell(Arrival(Missing(round(seconds * SAMPLE_RATE), "decode_error"), self.now))

    def wait(self, seconds, tell=True):
        for _ in range(steps := min(20, int(seconds) + 1)):
            self.now += seconds / steps
            if tell:
                self.tell()

    def pause(self, seconds):
        """This host stands still."""
        self.now += seconds
        self.tell(Paused(self.now))

    def fail(self, reason=Reason.DISCONNECTED):
        self.tell(Down(reason, "it failed", self.now))

    def reconnect(self, after_s, burst_s=0):
        self.wait(after_s)
        self.tell(self.opened)
        self.burst(burst_s)

    @property
    def up(self):
        return self.clock.uptime.up_since is not None

    @property
    def gaps(self):
        return [(b.reason, round(b.sample_count / SAMPLE_RATE, 1)) for b in self.blocks if isinstance(b, Missing)]

    @property
    def heard_s(self):
        return sum(block.sample_count for block in self.blocks if isinstance(block, Audio)) / SAMPLE_RATE

    @property
    def errors_s(self):
        """How much later than it was on air each block of audio was placed."""
        placed = zip(self.blocks, self.edges, strict=True)
        return np.array([start - block.power[0] for block, (start, _) in placed if isinstance(block, Audio)])

    @property
    def error_s(self):
        return np.abs(self.errors_s).max()
