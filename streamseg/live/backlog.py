"""Audio that has arrived and waits for its place in time."""

import math
from collections import deque

from streamseg.grid import HOP_SAMPLES, SAMPLE_RATE, Audio, Block, Missing
from streamseg.live.events import Title

SETTLE_S, SETTLE_GAIN_S = 0.8, 0.2
"""A burst is over once it has gained less than the second on the clock for as long as the first."""


class Backlog:
    """Blocks in order, with the titles between them, and what their arrivals say about when the first one began."""

    def __init__(self) -> None:
        self._items: deque[Block | Title] = deque()
        self._sample_count = 0
        self.start = self._start_at_gain = math.inf
        """The latest time at which the audio can have begun."""
        self.first_at = self.gained_at = math.inf
        """When the first block arrived, and when `start` last fell by much."""

    def __bool__(self) -> bool:
        return self._sample_count > 0

    @property
    def length_s(self) -> float:
        return self._sample_count / SAMPLE_RATE

    def add(self, block: Block, at: float) -> None:
        if not self:
            self.first_at, self.start, self._start_at_gain = at, math.inf, math.inf
        self._items.append(block)
        self._sample_count += block.sample_count
        self.start = min(self.start, at - self.length_s)
        if self.start < self._start_at_gain - SETTLE_GAIN_S:
            self._start_at_gain, self.gained_at = self.start, at

    def add_title(self, title: Title) -> None:
        if self._items and isinstance(self._items[-1], Title):
            self._items.pop()
        self._items.append(title)

    def has_settled(self, now: float) -> bool:
        return now - self.gained_at > SETTLE_S

    def take(self, length_s: float) -> list[Block | Title]:
        """Remove up to this much from the front. A block is cut only between hops."""
        taken: list[Block | Title] = []
        wanted = round(min(length_s, self.length_s) * SAMPLE_RATE)
        while self._items:
            item = self._items[0]
            if not isinstance(item, Title):
                if item.sample_count > wanted:
                    if (hops := wanted // HOP_SAMPLES) > 0:
                        head, self._items[0] = _cut(item, hops)
                        self._sample_count -= head.sample_count
                        taken.append(head)
                    break
                wanted -= item.sample_count
                self._sample_count -= item.sample_count
            taken.append(self._items.popleft())
        return taken


def _cut(block: Block, hops: int) -> tuple[Block, Block]:
    at = hops * HOP_SAMPLES
    if isinstance(block, Missing):
        return Missing(at, block.reason), Missing(block.sample_count - at, block.reason)
    head = Audio(block.samples[:at], block.power[:hops], block.faults[:hops])
    return head, Audio(block.samples[at:], block.power[hops:], block.faults[hops:])
