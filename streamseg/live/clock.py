"""Places one source's audio in time. It has no clock of its own: news and the time go in, blocks come out.

- Each sample of the run is given out once, as audio or as missing, so the timeline keeps step with real time.
- A stream's newest sample is the present. Audio is held back until an opening burst is over, and then placed so
  that it ends when it arrived. What repeats time that has been given out is dropped.
- Delay only ever makes audio late, so the earliest arrivals tell the source's drift. The origin glides after them.
- All of this is in monotonic time, which a step of the system clock does not touch.
"""

import math
from collections.abc import Iterable

from streamseg.grid import HOP_SAMPLES, SAMPLE_RATE, Audio, Block, Missing
from streamseg.live.events import Arrival, Dated, Down, Ended, InputEvent, Opened, Reason, Timing, Title
from streamseg.live.ring import RING_S

MAX_SPAN_S = 55.0
"""The longest span or gap record. With the engine's delay, a crash then loses under a minute."""
SETTLE_S, SETTLE_GAIN_S = 0.8, 0.2
"""A burst is over once the audio has gained less than the second on the clock for as long as the first."""
DRIFT_WINDOW_S = 30.0
MAX_GLIDE = 0.05
STEP_S = 0.1
"""A change of the system clock that is larger than this is a step."""
MAX_DATE_ERROR_S = 2.0
"""A source's own date that moves by more than this has stepped."""
MAX_DATE_OFFSET_S = 120.0
"""A date further than this from our clock is on a clock of its own."""

Placed = Block | Title


class Clock:
    def __init__(self, utc_offset_s: float, resume_at: float | None = None) -> None:
        """With `resume_at`, the run begins at that earlier time, with a gap."""
        self.utc_offset_s = utc_offset_s
        """UTC less monotonic time."""
        self.origin = resume_at
        """The time of sample 0, once it is known."""
        self.position = 0
        """The samples given out so far."""
        self.down: Down | None = None
        self.flowing = False
        """Whether audio has come since the last outage."""
        self.heard_at = 0.0
        """When the newest audio that has been given out arrived."""
        self._reason = Reason.CONNECTING if resume_at is None else Reason.NOT_RUNNING
        self._opened = Opened(Timing.LIVE)
        self._burst: _Burst | None = None
        self._fresh = True
        self._date: float | None = None
        self._title: Title | None = None
        """The date and the title that came before a connection's first audio."""
        self._dated = False
        self._repeated = 0
        self._target, self._earliest, self._window_s = 0.0, math.inf, 0.0
        self._out: list[Placed] = []

    def advance(self, news: Iterable[InputEvent], now: float, utc_offset_s: float) -> list[Placed]:
        """`news` must be complete up to `now`."""
        if not self._dated and abs(utc_offset_s - self.utc_offset_s) > STEP_S:
            self.utc_offset_s = utc_offset_s
        for item in news:
            match item:
                case Arrival():
                    self._hear(item)
                case Title():
                    if self._fresh and not self._burst:
                        self._title = item
                    else:
                        (self._burst.items if self._burst else self._out).append(item)
                case Dated():
                    self._take_date(item.utc_s)
                case Opened():
                    self._settle(whole=False)
                    self._opened, self._fresh, self._date = item, True, None
                case Down():
                    self._fail(item)
                case Ended():
                    self._settle(whole=False)
        if self._burst and now - self._burst.gained_at > SETTLE_S:
            self._settle()
        while self.down and not self._burst and not self._repeated and now - self._end() >= MAX_SPAN_S:
            self._miss(MAX_SPAN_S)
        return self._take()

    def finish(self, now: float) -> list[Placed]:
        """Give out what is held, and an outage up to `now`."""
        self._settle()
        if not self.flowing:
            self._miss_until(now)
        return self._take()

    def _take(self) -> list[Placed]:
        out, self._out = self._out, []
        return out

    def _end(self) -> float:
        assert self.origin is not None
        return self.origin + self.position / SAMPLE_RATE

    def _hear(self, heard: Arrival) -> None:
        live = self._opened.timing is not Timing.RECORDED and not self._dated
        length_s = heard.sample_count / SAMPLE_RATE
        late_s = heard.at - length_s - (self._target + (self.position - self._repeated) / SAMPLE_RATE)
        if not self._burst and (self._fresh or (live and late_s > self._opened.jitter_s)):
            self._burst = _Burst()
            self._burst.items += filter(None, [self._title])
            self._title = None
        if self._burst:
            self._burst.add(heard)
            if self._burst.length_s >= RING_S or self._opened.timing is Timing.RECORDED:
                self._settle(whole=False)
            elif not self._fresh and self._burst.start - self._end() < self._opened.jitter_s / 2:
                self._settle()
            return
        if live:
            self._follow(self._target + late_s, length_s)
        if self.origin is not None:
            self.origin += max(-MAX_GLIDE * length_s, min(MAX_GLIDE * length_s, self._target - self.origin))
        self._give(heard)

    def _follow(self, origin: float, length_s: float) -> None:
        self._target, self._earliest = min(self._target, origin), min(self._earliest, origin)
        self._window_s += length_s
        if self._window_s >= max(DRIFT_WINDOW_S, 2 * self._opened.jitter_s):
            self._target, self._earliest, self._window_s = self._earliest, math.inf, 0.0

    def _settle(self, *, whole: bool = True) -> None:
        """Place the held audio. It is not `whole` if it was cut short, like the decoder's crumbs after a stall."""
        if not (burst := self._burst):
            return
        self._burst, start = None, burst.start
        if self._fresh and self._opened.timing is Timing.PIPED and not whole:
            self._opened = Opened(Timing.RECORDED)
        if self._opened.timing is Timing.RECORDED:
            start = burst.first_at if self.origin is None else max(burst.first_at, self._end())
        elif self._date is not None:
            if abs(self._date - self.utc_offset_s - start) > MAX_DATE_OFFSET_S:
                self.utc_offset_s = self._date - start
            start = self._date - self.utc_offset_s
        if self.origin is None:
            self.origin = start
        if self._fresh:
            self._repeated = max(0, round((self._end() - start) * SAMPLE_RATE))
            self._dated = self._date is not None and self._opened.timing is Timing.LIVE
        if self._fresh or (whole and start - self._end() > self._opened.jitter_s):
            self._miss_until(start)
            self._target, self._earliest, self._window_s = self.origin, math.inf, 0.0
        self._fresh = False
        for item in burst.items:
            if isinstance(item, Arrival):
                self._give(item)
            else:
                self._out.append(item)

    def _take_date(self, utc_s: float) -> None:
        if self._fresh and not self._burst:
            self._date = utc_s
        elif self._dated and not self._fresh and self.origin is not None:
            error_s = utc_s - self.utc_offset_s - self._end() + self._repeated / SAMPLE_RATE
            if abs(error_s) > MAX_DATE_ERROR_S:
                self.utc_offset_s += error_s
            else:
                self._target = self.origin + error_s

    def _give(self, heard: Arrival) -> None:
        block = heard.block
        if self._repeated:
            if self._repeated > heard.sample_count - HOP_SAMPLES:
                self._repeated = max(0, self._repeated - heard.sample_count)
                return
            block, self._repeated = _without(block, self._repeated // HOP_SAMPLES), 0
            heard = Arrival(block, heard.at)
        self.down, self.flowing, self._reason, self.heard_at = None, True, Reason.STALLED, heard.at
        self.position += heard.sample_count
        self._out.append(block)

    def _fail(self, down: Down) -> None:
        """The start of an outage is given out at once, so that it is on record however short it turns out."""
        self._settle(whole=False)
        if self.origin is None:
            self.origin = down.at
        if self._reason is Reason.NOT_RUNNING or (self.down and self.down.reason is not down.reason):
            self._miss_until(down.at)
        self._reason = down.reason
        if not self.down:
            self._miss_until(max(down.at, self._end() + HOP_SAMPLES / SAMPLE_RATE))
        self.down, self.flowing, self._fresh, self._date, self._repeated = down, False, True, None, 0

    def _miss_until(self, at: float) -> None:
        if self.origin is None:
            self.origin = at
        while self._reason is not Reason.NOT_RUNNING and at - self._end() > MAX_SPAN_S:
            self._miss(MAX_SPAN_S)
        self._miss(at - self._end())

    def _miss(self, length_s: float) -> None:
        # Whole milliseconds, as in the UTC fields.
        if (sample_count := round(length_s * 1000) * SAMPLE_RATE // 1000) > 0:
            self.position += sample_count
            self._out.append(Missing(sample_count, self._reason.value))


class _Burst:
    """Audio that is held until it is known when it began."""

    def __init__(self) -> None:
        self.items: list[Arrival | Title] = []
        self.length_s = self.gained_at = 0.0
        self.first_at = self.start = self._start_at_gain = math.inf

    def add(self, heard: Arrival) -> None:
        self.items.append(heard)
        self.length_s += heard.sample_count / SAMPLE_RATE
        self.first_at = min(self.first_at, heard.at)
        self.start = min(self.start, heard.at - self.length_s)
        if self.start < self._start_at_gain - SETTLE_GAIN_S:
            self._start_at_gain, self.gained_at = self.start, heard.at


def _without(block: Block, hops: int) -> Block:
    if isinstance(block, Missing):
        return Missing(block.sample_count - hops * HOP_SAMPLES, block.reason)
    return Audio(block.samples[hops * HOP_SAMPLES :], block.power[hops:], block.faults[hops:])
