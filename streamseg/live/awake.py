"""Time that stands still while this process does, so that a pause of the host is not taken for a source's stall."""

import math
import time

PAUSE_S = 2.0
"""A loop that takes longer than this to come round has been paused."""


class AwakeTime:
    """One loop calls `beat` on each round. Any thread may read the time, even before the loop has seen a pause."""

    def __init__(self) -> None:
        self._last = math.inf, 0.0
        """The monotonic time of the last beat, and all pauses before it."""
        self._resumed_at = -math.inf

    def beat(self) -> bool:
        """Whether there was a pause since the last beat."""
        now, (beat_at, paused_s) = time.monotonic(), self._last
        if (pause_s := max(0.0, now - beat_at - PAUSE_S)) > 0:
            self._resumed_at = now
        self._last = now, paused_s + pause_s
        return pause_s > 0

    def now(self) -> float:
        beat_at, paused_s = self._last
        return min(time.monotonic(), beat_at + PAUSE_S) - paused_s

    def resumed_at(self) -> float:
        """The monotonic time at which the last pause ended."""
        now = time.monotonic()
        return now if now > self._last[0] + PAUSE_S else self._resumed_at
