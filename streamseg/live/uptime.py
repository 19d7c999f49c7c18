"""Decides whether a source is up. One that is connected but loses much of its time is not."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

WINDOW_S = 30.0
"""The gaps that count are those among this much of the latest audio."""
DOWN_FROM_S, UP_BELOW_S = 6.0, 3.0
"""How long they may be in all. The longest one that is over is left out, so that one outage ends when audio is back."""


class Fault(NamedTuple):
    reason: str
    detail: str
    """One line for people, without secrets."""
    since: float


@dataclass(slots=True)
class _Gap:
    heard_before_s: float
    start: float
    length_s: float
    reason: str


class Uptime:
    """Is told of a run's audio, gaps and failures in order. Times are those of its `Clock`."""

    def __init__(self) -> None:
        self.failure: Fault | None = None
        """The input's latest failure, if no audio has come since."""
        self._losing: Fault | None = None
        self._up_since: float | None = None
        self._gaps: deque[_Gap] = deque()
        self._heard_s = 0.0

    @property
    def fault(self) -> Fault | None:
        """Why the source is down."""
        if self.failure or self._losing or not self._in_long_gap():
            return self.failure or self._losing
        return Fault(self._gaps[-1].reason, "the audio is missing or cannot be decoded", self._gaps[-1].start)

    @property
    def up_since(self) -> float | None:
        """None while the source is down, and before its first audio."""
        return None if self.fault else self._up_since

    def fail(self, reason: str, detail: str, since: float) -> None:
        self.failure = Fault(reason, detail, self.fault.since if self.fault else since)

    def hear(self, start: float, length_s: float) -> None:
        after_gap, after_long_gap = self._in_gap(), self._in_long_gap()
        self._heard_s += length_s
        if self._gaps:
            self._judge()
        if self._up_since is None or self.failure or after_long_gap or (after_gap and self._losing):
            self._up_since = start
        self.failure = None

    def lose(self, start: float, length_s: float, reason: str) -> None:
        if self._in_gap():
            self._gaps[-1].length_s += length_s
        else:
            self._gaps.append(_Gap(self._heard_s, start, length_s, reason))

    def _in_gap(self) -> bool:
        return bool(self._gaps) and self._gaps[-1].heard_before_s == self._heard_s

    def _in_long_gap(self) -> bool:
        return self._in_gap() and self._gaps[-1].length_s >= DOWN_FROM_S

    def _judge(self) -> None:
        gaps = self._gaps
        while gaps and gaps[0].heard_before_s < self._heard_s - WINDOW_S:
            gaps.popleft()
        lengths_s = [gap.length_s for gap in gaps]
        lost_s = sum(lengths_s)
        counted_s = lost_s - max(lengths_s, default=0.0)
        if counted_s < UP_BELOW_S:
            self._losing = None
        elif counted_s >= DOWN_FROM_S and not self._losing:
            share = lost_s / (lost_s + self._heard_s - gaps[0].heard_before_s)
            reason = max(gaps, key=lambda gap: gap.length_s).reason
            since = min(gaps[0].start, self.failure.since) if self.failure else gaps[0].start
            self._losing = Fault(reason, f"{share:.0%} of the audio is missing", since)
