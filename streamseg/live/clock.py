"""Places one source's audio in time. There is no I/O here: events and the time go in, and blocks come out.

A run is an unbroken line of samples that begins at `origin`. Each sample is given out once, as audio or as missing, so
the records tile UTC. The question is only where on that line a block of audio belongs, and a stream does not say.

What is known is that a network can delay audio but never hasten it. So the newest sample is at best the present, and
"arrival time less the length of all audio so far" is an upper bound on when that audio began. The least such bound is
the best estimate. It falls while a server sends its opening burst, or catches up after a hitch, and then stands still.
That is why audio is held until the estimate has settled. If it then lies after the end of the line, the time between
is a gap. If it lies before, the burst repeats time that is on record, and that part of the burst is dropped. Audio that
follows the burst is never dropped as a repeat.

No two clocks run at the same rate, so the estimate is renewed from each half minute's earliest arrival, and the origin
glides after it. A source's own dates take the place of the estimate for as long as they can be true.

A server may also send more audio than time has passed. The surplus cannot be placed, as it would lie in the future. It
is given out at the pace of the clock, as a player would. If the lead lasts, the line skips to the newest audio.

Times here are monotonic time, plus the steps of the system clock that were absorbed. After a step forward, as after any
pause of this host, the audio looks late, and what it does not make up is a gap. Only a step back makes UTC jump.
"""

import math
from collections import deque
from collections.abc import Iterable

from streamseg.grid import HOP_SAMPLES, SAMPLE_RATE, Block, Missing
from streamseg.live.backlog import Backlog
from streamseg.live.clock_states import TRANSITIONS, State, Trigger
from streamseg.live.dates import Dates
from streamseg.live.events import Arrival, Dated, Down, Ended, InputEvent, Opened, Paused, Reason, Timing, Title
from streamseg.live.uptime import Uptime

MAX_SPAN_S = 55.0
"""The longest span or gap record. With the engine's delay, a crash then loses under a minute of labels."""
MAX_AHEAD_S = 2.0
"""How far into the future live audio may reach."""
MAX_BURST_S, MAX_BURST_WAIT_S = 120.0, 6.0
"""An opening burst that holds more audio than the first, or lasts longer than the second, is just a fast server."""
MAX_LEAD_S, SKIP_EVERY_S = 5.0, 10.0
"""A source that is still further ahead than the first, after as long as the second, skips to its newest audio."""
DRIFT_WINDOW_S = 30.0
MAX_GLIDE = 0.05
"""The origin moves by at most this share of the audio that is given out."""
DATE_JUMP_S = 1.0
"""A date that is later than the audio accounts for, by more than this, shows a loss."""
MAX_DATE_AGE_S = 120.0
"""Older dates, like dates in the future, are from a wrong clock."""
MIN_STEP_S, MAX_STEP_S = 0.1, 31 * 86_400.0
"""A smaller change of the system clock is no step. A larger one is no time that passed: the clock had not been set."""
EXCUSE_S = 5.0
"""What goes missing this soon after a pause of this host is not the source's fault."""

Placed = Block | Title

_OUR_FAULTS = (Reason.NOT_RUNNING, Reason.OVERRUN, Reason.CLOCK_STEP)
_NEVER_WATCHED = (Reason.NOT_RUNNING, Reason.CLOCK_STEP)
"""Such a gap may last for weeks, and is known whole, so it is one record."""


class Clock:
    """Turns what one input reports, whenever it arrives, into blocks that fill the run's time exactly once.

    It is a state machine, whose table is in `clock_states.py`. Second `s` of the run is at
    `origin + s + utc_offset_s` in UTC.
    """

    def __init__(self, utc_offset_s: float, resume_at: float | None = None) -> None:
        """`utc_offset_s` is UTC less monotonic time. With `resume_at`, the run begins at that time, with a gap."""
        self.state = State.CONNECTING
        self.utc_offset_s = utc_offset_s
        self.origin = resume_at
        """The time of sample 0, once it is known."""
        self.position = 0
        """The samples given out so far."""
        self.skipped_s = 0.0
        """The audio that was passed over because the source ran ahead, since the owner last set this to 0."""
        self.uptime = Uptime()
        self.heard_at = 0.0
        """When audio last arrived, in plain monotonic time."""
        self._now = -math.inf
        self._absorbed_s = 0.0
        self._opened = Opened(Timing.LIVE)
        self._held = Backlog()
        self._out: list[Placed] = []
        self._reason = Reason.CONNECTING if resume_at is None else Reason.NOT_RUNNING
        """Why the time after the end of the line is missing, should it turn out to be."""
        self._earlier_reasons: deque[tuple[float, Reason]] = deque()
        """Those that came before it in this outage, each with the time at which it ended."""
        self._excused_until = self._skip_at = -math.inf
        self._refill_s = 0.0
        """How far back a new connection's burst is likely to reach. So much of an outage is left unwritten."""
        self._target = self._earliest = self._window_s = 0.0
        self._dates = Dates()
        self._follows_dates = False
        self._lag_s = 0.0
        """How far the source's dates are behind the arrival of its audio."""

    @property
    def present(self) -> float:
        """Where the source stands now, even if the blocks have not come so far."""
        return max(self._end(), self._now - self._lag_s) if self.uptime.fault else self._end()

    def advance(self, events: Iterable[InputEvent], now: float, utc_offset_s: float) -> list[Placed]:
        """`events` must be complete up to `now`, which is monotonic time."""
        if abs(step_s := utc_offset_s - self.utc_offset_s - self._absorbed_s) > MIN_STEP_S:
            self._take_step(step_s)
        for event in events:
            match event:
                case Arrival():
                    self._hear(event)
                case Title():
                    self._take_title(event)
                case Dated():
                    self._take_date(event.utc_s - self.utc_offset_s, max(self._now, now + self._absorbed_s))
                case Opened():
                    self._interrupt(Trigger.INTERRUPTED)
                    self._opened = event
                case Paused():
                    self._excuse(Reason.OVERRUN, self._see(event.at))
                case Down():
                    self._fail(event)
                case Ended():
                    self._flush(settled=False)
        self._pass_time(now + self._absorbed_s)
        self._see(now)
        return self._take()

    def finish(self, now: float) -> list[Placed]:
        """Give out what is held, and an outage up to `now`."""
        self._see(now)
        self._flush(settled=True)
        if self.origin is None:
            self.origin = self._now
        if self.state is State.CONNECTING or self.uptime.failure:
            self._miss_until(self._now - self._lag_s)
        return self._take()

    def _go(self, trigger: Trigger) -> None:
        self.state = TRANSITIONS[self.state][trigger]

    def _see(self, at: float) -> float:
        """Take note of a monotonic time, and return it as our own."""
        self._now = max(self._now, at := at + self._absorbed_s)
        return at

    def _take(self) -> list[Placed]:
        out, self._out = self._out, []
        return out

    def _origin(self) -> float:
        assert self.origin is not None
        return self.origin

    def _end(self) -> float:
        """Where the line ends so far."""
        return self._origin() + self.position / SAMPLE_RATE

    def _pass_time(self, now: float) -> None:
        if self.state in (State.BURST, State.LATE) and self._held.has_settled(now):
            self._place(settled=True)
        elif self.state is State.AHEAD:
            self._now = max(self._now, now)
            self._release()
        elif self.state is State.DOWN:
            beyond_refill = now - self._lag_s - self._refill_s
            while self._earlier_reasons and self._earlier_reasons[0][0] <= beyond_refill:
                self._miss_until(self._earlier_reasons[0][0])
            if (unwritten_s := beyond_refill - self._end()) >= MAX_SPAN_S:
                self._miss_until(self._end() + unwritten_s // MAX_SPAN_S * MAX_SPAN_S)

    # Audio

    def _hear(self, arrival: Arrival) -> None:
        self.heard_at = arrival.at
        if block := self._dates.count(arrival.block):
            self._receive(block, self._see(arrival.at))

    def _receive(self, block: Block, at: float) -> None:
        if self.state is State.ON_TIME:
            if self._check_pace(block, at):
                return self._give(block)
        elif self.state is State.REPLAYING:
            return self._give(block)
        elif self.state in (State.CONNECTING, State.DOWN):
            self._go(Trigger.FIRST_AUDIO)
        held, jitter_s = self._held, self._opened.jitter_s
        held.add(block, at)
        too_much = held.length_s > MAX_BURST_S + jitter_s
        if self.state is State.BURST:
            too_long = held.gained_at - held.first_at > max(MAX_BURST_WAIT_S, jitter_s)
            if too_much or too_long or self._opened.timing is Timing.RECORDED:
                self._place(settled=False, endless=True)
        elif self.state is State.LATE:
            if too_much or held.start - self._end() < jitter_s / 2:
                self._place(settled=False)
        else:
            self._run_ahead(block, at, may_skip=too_much or at >= self._skip_at)
        return None

    def _check_pace(self, block: Block, at: float) -> bool:
        """Whether this block is still on time."""
        length_s = block.sample_count / SAMPLE_RATE
        if not self._follows_dates:
            origin = at - length_s - self.position / SAMPLE_RATE
            if origin - self._target > self._opened.jitter_s:
                self._go(Trigger.FELL_BEHIND)
                return False
            self._follow_drift(origin, length_s)
        if self._end() + length_s > at + MAX_AHEAD_S:
            self._go_ahead()
        return self.state is State.ON_TIME

    def _follow_drift(self, origin: float, length_s: float) -> None:
        """`origin` is the latest that one arrival allows."""
        if self._origin() - origin > max(MAX_LEAD_S, self._opened.jitter_s):  # That is no drift.
            return self._stop_gliding()
        self._target, self._earliest = min(self._target, origin), min(self._earliest, origin)
        self._window_s += length_s
        if self._window_s >= max(DRIFT_WINDOW_S, 2 * self._opened.jitter_s):
            self._target, self._earliest, self._window_s = self._earliest, math.inf, 0.0
        return None

    def _stop_gliding(self) -> None:
        self._target, self._earliest, self._window_s = self._origin(), math.inf, 0.0

    def _go_ahead(self) -> None:
        self._go(Trigger.RAN_AHEAD)
        self._skip_at = self._now + max(SKIP_EVERY_S, self._opened.jitter_s)

    def _run_ahead(self, block: Block, at: float, *, may_skip: bool) -> None:
        lead_s = self._end() + self._held.length_s - at
        if not self._follows_dates:
            self._follow_drift(self._origin() - lead_s, block.sample_count / SAMPLE_RATE)
        if lead_s > max(MAX_LEAD_S, self._opened.jitter_s):
            if self._opened.timing is Timing.PIPED:
                return self._replay()
            if may_skip:
                self.skipped_s += self._drop(lead_s)
                self._stop_gliding()
        return self._release()

    def _place(self, *, settled: bool, endless: bool = False) -> None:
        """Find the place of a burst, or of late audio, whose estimate has settled or was cut short."""
        held = self._held
        if self.state is State.LATE:
            # What a decoder gives up as its stream breaks off comes late, but it joins the audio before it.
            if settled and held.start - self._end() > self._opened.jitter_s:
                self._miss_until(held.start)
                self._stop_gliding()
        elif self._opened.timing is Timing.RECORDED or (self._opened.timing is Timing.PIPED and not settled):
            self._begin_at(held.first_at)
            return self._replay()
        else:
            self._place_burst(endless=endless)
        self._go(Trigger.PLACED)
        self._give_what_is_due()
        if held:
            self._go_ahead()
        return None

    def _place_burst(self, *, endless: bool) -> None:
        held, date = self._held, self._dates.first
        if date is not None and -MAX_AHEAD_S <= held.start - date <= MAX_DATE_AGE_S + self._opened.jitter_s:
            start, self._lag_s, self._follows_dates = date, max(0.0, held.start - date), True
        else:
            start, self._lag_s = held.first_at if endless else held.start, 0.0
        self._refill_s = min(max(0.0, held.first_at - start - self._lag_s) + self._opened.jitter_s, MAX_BURST_S)
        self._begin_at(start)
        self._drop(self._end() - start)

    def _begin_at(self, start: float) -> None:
        if self.origin is None:
            self.origin = start
        self._miss_until(start)
        self._stop_gliding()

    def _replay(self) -> None:
        self._go(Trigger.IS_RECORDING)
        self._stop_gliding()
        self._give_held(math.inf)

    def _release(self) -> None:
        self._give_what_is_due()
        if not self._held:
            self._go(Trigger.PLACED)

    def _flush(self, *, settled: bool) -> None:
        """Empty the backlog, since the connection is over."""
        if self.state in (State.BURST, State.LATE):
            self._place(settled=settled)
        if self.state is State.AHEAD and self._opened.timing is Timing.PIPED:
            self._replay()
        elif self.state is State.AHEAD:
            self._give_what_is_due()
            self.skipped_s += self._drop(math.inf)
            self._go(Trigger.PLACED)

    def _give_what_is_due(self) -> None:
        self._give_held(self._now + MAX_AHEAD_S - self._end())

    def _give_held(self, length_s: float) -> None:
        for item in self._held.take(length_s):
            if isinstance(item, Title):
                self._out.append(item)
            else:
                self._give(item)

    def _drop(self, length_s: float) -> float:
        """Drop the oldest audio, but not the titles in it. Returns how much that was."""
        before_s = self._held.length_s
        self._out += [item for item in self._held.take(length_s) if isinstance(item, Title)][-1:]
        return before_s - self._held.length_s

    def _give(self, block: Block) -> None:
        excused = self._now < self._excused_until
        if isinstance(block, Missing):
            return self._miss(block.sample_count, self._reason if excused else block.reason)
        origin, length_s = self._origin(), block.sample_count / SAMPLE_RATE
        self.uptime.hear(origin + self.position / SAMPLE_RATE, length_s)
        self.origin = origin + max(-MAX_GLIDE * length_s, min(MAX_GLIDE * length_s, self._target - origin))
        self.position += block.sample_count
        self._out.append(block)
        self._earlier_reasons.clear()
        if not excused:
            self._reason = Reason.STALLED
        return None

    # Titles and dates

    def _take_title(self, title: Title) -> None:
        if self.state in (State.ON_TIME, State.REPLAYING):
            self._out.append(title)
        else:
            self._held.add_title(title)

    def _take_date(self, date: float, now: float) -> None:
        """Dates from a wrong clock still show how much audio was lost between them."""
        if self._opened.timing is not Timing.LIVE or (jump_s := self._dates.compare(date)) is None:
            return
        room_s = MAX_BURST_S if self.state is State.BURST else now + MAX_AHEAD_S - self._end() - self._held.length_s
        if DATE_JUMP_S < jump_s <= room_s:
            self._receive(self._dates.lose(jump_s), self._see(now - self._absorbed_s))
        if not self._follows_dates:
            return
        # Dates that fall ever further behind would hide a server that is too slow.
        oldest_s = math.inf if now < self._excused_until else self._lag_s + 2 * self._opened.jitter_s
        if -MAX_AHEAD_S <= now - date <= oldest_s:
            self._target = date - self.position / SAMPLE_RATE - self._held.length_s
        else:
            self._follows_dates, self._lag_s = False, 0.0

    # Missing time

    def _interrupt(self, trigger: Trigger) -> None:
        self._flush(settled=False)
        self._go(trigger)
        self._dates, self._follows_dates = Dates(), False

    def _fail(self, down: Down) -> None:
        at = self._see(down.at)
        if down.reason is Reason.OVERRUN:
            self._interrupt(Trigger.INTERRUPTED)
            return self._excuse(down.reason, at)
        self._interrupt(Trigger.FAILED)
        if self.origin is None:
            self.origin = at
        at, was_down, was_ours = at - self._lag_s, self.uptime.failure is not None, self._reason in _OUR_FAULTS
        if (was_down or was_ours) and down.reason is not self._reason:
            self._earlier_reasons.append((at, self._reason))
        self._reason, self._excused_until = down.reason, -math.inf
        self.uptime.fail(down.reason, down.detail, max(at, self._end()) if was_ours else self._end())
        if not was_down:  # The start of an outage is on record at once, however short it turns out to be.
            known = at if was_ours else at - self._refill_s
            self._miss_until(max(known, self._end() + HOP_SAMPLES / SAMPLE_RATE))
        return None

    def _excuse(self, reason: Reason, at: float) -> None:
        if not self.uptime.failure and self._reason is not Reason.NOT_RUNNING:
            self._reason, self._excused_until = reason, at + EXCUSE_S + self._opened.jitter_s

    def _take_step(self, step_s: float) -> None:
        if (self.origin is None and not self._held) or not -MAX_AHEAD_S < step_s < MAX_STEP_S:
            self.utc_offset_s += step_s
            self._dates.shift(-step_s)
            return
        before, self._absorbed_s = self._now, self._absorbed_s + step_s
        if self.state is State.REPLAYING:
            self._miss(round(step_s * 1000) * SAMPLE_RATE // 1000, Reason.CLOCK_STEP)
        elif step_s > self._opened.jitter_s:
            if self.state is State.BURST:
                self._place(settled=True)
            if self.uptime.failure:
                self._earlier_reasons += (before, self._reason), (before + step_s, Reason.CLOCK_STEP)
            self._excuse(Reason.CLOCK_STEP, before + step_s)

    def _miss_until(self, end: float) -> None:
        while self._earlier_reasons and self._earlier_reasons[0][0] <= end:
            self._miss_for(*self._earlier_reasons.popleft())
        self._miss_for(end, self._earlier_reasons[0][1] if self._earlier_reasons else self._reason)

    def _miss_for(self, end: float, reason: Reason) -> None:
        # Whole milliseconds, as in the UTC fields.
        self._miss(round((end - self._end()) * 1000) * SAMPLE_RATE // 1000, reason)

    def _miss(self, sample_count: int, reason: str) -> None:
        if sample_count <= 0:
            return
        longest = sample_count if reason in _NEVER_WATCHED else round(MAX_SPAN_S * SAMPLE_RATE)
        if reason not in _NEVER_WATCHED:
            self.uptime.lose(self._end(), sample_count / SAMPLE_RATE, reason)
        self._out += [Missing(min(longest, left), str(reason)) for left in range(sample_count, 0, -longest)]
        self.position += sample_count
