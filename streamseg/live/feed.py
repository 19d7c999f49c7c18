"""A reader's end of a source: it stamps and paces audio, and watches for a stall."""

import math
import threading
import time
from collections.abc import Iterable

from streamseg.grid import SAMPLE_RATE, Audio, Block
from streamseg.live.events import Arrival, Down, InputEvent, Opened, Outage, Reason, Timing
from streamseg.live.inputs.causes import explain
from streamseg.live.ring import RING_S, Ring
from streamseg.live.spec import SourceSpec
from streamseg.secrets import redact

TICK_S = 0.18
"""Audio is converted in blocks of this length: a shorter one costs more CPU, a longer one more delay."""
MAX_LIVE_SPEED = 1.01
"""A stream that has run a whole ring ahead of the clock is held to this."""
OVERDUE_S = 3.0
"""A reader this far past its deadline is stuck in a call that has no time-out, such as a name look-up."""
HUNG_S = 120.0
"""One this far past it will never return."""


class Stopped(Exception):
    """Unwinds a reader whose source has been removed."""


class Feed:
    def __init__(self, spec: SourceSpec) -> None:
        self.spec = spec
        self.ring = Ring()
        self.stop = threading.Event()
        self.stall_s = spec.stall_s
        self.deadline = math.inf
        """When the source counts as stalled, unless audio comes first."""
        self.heard_s = 0.0
        """The length of what this attempt has delivered."""
        self.data_at = 0.0
        """When media last came, audio or not."""
        self.turn = 0
        """Counts the attempts that did not last, so that each can try another of a playlist's mirrors."""
        self.last_segment: int | None = None
        """The number of the last HLS segment that any attempt read."""
        self.was_live = False
        """Whether any attempt has given live audio."""
        self.timing = Timing.LIVE
        self._opened_at = 0.0

    def open(self, timing: Timing, jitter_s: float = 1.0) -> None:
        """Begin a continuous run of audio."""
        self.timing, self._opened_at = timing, time.monotonic()
        self.ring.put(Opened(timing, jitter_s))
        self.expect_audio()

    def put(self, event: InputEvent) -> None:
        self.ring.put(event)

    def expect_audio(self) -> None:
        self.deadline = math.inf if self.timing is Timing.PIPED else time.monotonic() + self.stall_s

    def time_left(self) -> float:
        """Seconds until the deadline. Raises if it has passed, or if the source has been removed."""
        if self.stop.is_set():
            raise Stopped
        if (left := self.deadline - time.monotonic()) <= 0:
            raise self.stalled()
        return left

    def stalled(self) -> Outage:
        if self.data_at > self.deadline - self.stall_s / 4:
            return Outage(Reason.NO_AUDIO, f"data but no audio for {self.stall_s:g} s")
        return Outage(Reason.STALLED, f"no audio received for {self.stall_s:g} s")

    def report(self, error: Exception) -> None:
        outage = explain(error)
        self.ring.put(Down(outage.reason, redact(str(outage)), time.monotonic()))

    def sleep(self, seconds: float) -> None:
        if self.stop.wait(seconds) if seconds > 0 else self.stop.is_set():
            raise Stopped

    def deliver(self, blocks: Iterable[Block]) -> None:
        live = self.timing is Timing.LIVE
        for block in blocks:
            is_audio = isinstance(block, Audio)
            self.heard_s += Arrival(block, 0).sample_count / SAMPLE_RATE
            deadline, self.deadline = self.deadline, math.inf  # Our own waits are no stall.
            self.sleep(self._due() - time.monotonic())
            self.ring.put(Arrival(block, time.monotonic()), wait=not live)
            self.deadline = deadline
            if is_audio or not live:
                self.was_live |= live
                self.expect_audio()

    def _due(self) -> float:
        if self.timing is Timing.RECORDED:
            return self._opened_at + self.heard_s / self.spec.speed
        if self.timing is Timing.LIVE:
            return self._opened_at + (self.heard_s - RING_S) / MAX_LIVE_SPEED
        return 0.0
