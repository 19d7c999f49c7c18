"""The bounded buffer between one reader and whoever drains it. Audio that it drops is reported as missing."""

import threading
from collections import deque

from streamseg.grid import SAMPLE_RATE, Audio, Missing
from streamseg.live.events import Arrival, Down, InputEvent, Reason, Title

RING_S = 120.0
"""Room for an opening burst, or for three long HLS segments."""
MAX_WAIT_S = 10.0
"""Live audio that has waited this long is dropped, which bounds the lag and the memory of an overloaded host."""


class Ring:
    def __init__(self, capacity_s: float = RING_S) -> None:
        self._capacity = capacity_s * SAMPLE_RATE
        self._drained = threading.Condition(threading.Lock())
        self._items: deque[InputEvent] = deque()
        self._before: list[InputEvent] = []
        """What is older than all the audio that is still here."""
        self._sample_count = 0

    def put(self, item: InputEvent, *, wait: bool = False) -> None:
        """When the ring is full, wait for a drain, or else drop the oldest audio."""
        with self._drained:
            if isinstance(item, Arrival) and isinstance(item.block, Audio):
                while self._sample_count and wait and self._sample_count + item.sample_count > self._capacity:
                    self._drained.wait()
                self._sample_count += item.sample_count
                if not wait:
                    self._drop(before=item.at - MAX_WAIT_S)
            self._items.append(item)

    def drain(self) -> list[InputEvent]:
        if not self._items:
            return []
        with self._drained:
            items = [*self._before, *self._items]
            self._before, self._sample_count = [], 0
            self._items.clear()
            self._drained.notify()
        return items

    def _drop(self, before: float) -> None:
        while self._items:
            item = self._items[0]
            if isinstance(item, Arrival):
                if item.at >= before and self._sample_count <= self._capacity:
                    return
                lost = item.sample_count
                self._sample_count -= lost if isinstance(item.block, Audio) else 0
                if self._before and isinstance(last := self._before[-1], Arrival):
                    lost += last.sample_count
                    self._before.pop()
                item = Arrival(Missing(lost, Reason.OVERRUN.value), item.at)
            elif isinstance(item, Down | Title) and self._before and type(self._before[-1]) is type(item):
                self._before.pop()
            self._before.append(item)
            self._items.popleft()
