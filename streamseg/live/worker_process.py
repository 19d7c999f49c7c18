"""The process in which inputs run, so that FFmpeg can crash or hang without taking the monitor along.

It takes `Order`s from the socket whose descriptor it is given, and ends when that closes. One loop does the steady
work. On each tick it reads the bare streams, converts the audio of all sources together, and sends one `Batch`. Each
source also has a thread, for all that blocks: connecting, waiting to retry, and inputs that FFmpeg must demultiplex.
"""

import faulthandler
import gc
import os
import signal
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from itertools import islice

from streamseg.audio.convert import convert_pending
from streamseg.child import encode, receive
from streamseg.live.awake import AwakeTime
from streamseg.live.events import InputEvent, Outage, Paused, Reason
from streamseg.live.feed import HUNG_S, TICK_S, Feed
from streamseg.live.reader import follow
from streamseg.live.workers import Batch, Order, crash_marker

SOURCES_AT_ONCE = 64
"""How many are converted in one call. More would gain little, and take much memory after a pause."""
STARTS_PER_TICK = 6
"""Or hundreds of opening bursts would be in memory at once."""
COLLECT_S = 10.0
"""A closed PyAV container is a cycle of few objects and much memory, so Python would leave it for days."""


class _Source:
    def __init__(self, order: Order, feed: Feed) -> None:
        self.key, self.feed = order.key, feed
        self.read = _marked(order.key, feed.read)
        self.thread = threading.Thread(target=_marked(order.key, partial(follow, feed, order.failures)), daemon=True)


class Loop:
    """The sources of one worker."""

    def __init__(self) -> None:
        self.orders: deque[Order] = deque()
        self.hurry = threading.Event()
        self._awake = AwakeTime()
        self._sources: dict[int, _Source] = {}

    def tick(self) -> Batch:
        paused, now = self._awake.beat(), time.monotonic()
        self._follow_orders()
        sources, events = list(self._sources.values()), dict[int, list[InputEvent]]()
        for first in range(0, len(sources), SOURCES_AT_ONCE):
            group = sources[first : first + SOURCES_AT_ONCE]
            for source, told in zip(group, _collect(group), strict=True):
                if told or paused:
                    events[source.key] = [Paused(now), *told] if paused else told
        self._tend_threads()
        return Batch(now, events)

    def _follow_orders(self) -> None:
        while self.orders:
            order = self.orders.popleft()
            if order.spec:
                self._sources[order.key] = _Source(order, Feed(order.spec, self._awake, self.hurry))
            else:
                self._sources[order.key].feed.stop.set()

    def _tend_threads(self) -> None:
        for source in islice((each for each in self._sources.values() if not each.thread.ident), STARTS_PER_TICK):
            try:
                source.thread.start()
            except RuntimeError:
                source.feed.report(Outage(Reason.CRASHED, "no thread could be started; raise the limit on tasks"))
        for source in list(self._sources.values()):
            if source.feed.stop.is_set() and not source.thread.is_alive():
                del self._sources[source.key]
            elif source.thread.ident and source.feed.overdue_s > HUNG_S:
                signal.pthread_kill(source.thread.ident, signal.SIGABRT)


def _collect(sources: list[_Source]) -> list[list[InputEvent]]:
    with ExitStack() as locks:
        for source in sources:
            locks.enter_context(source.feed.lock)
            source.read()
        converted = convert_pending([source.feed.converter for source in sources])
        return [source.feed.take(blocks) for source, blocks in zip(sources, converted, strict=True)]


def main(channel: socket.socket, crash_descriptor: int) -> None:
    faulthandler.enable(crash_descriptor, all_threads=False)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)  # systemd signals every process of a service; the monitor ends us.
    gc.freeze()
    loop = Loop()
    threading.Thread(target=_take_orders, args=(channel, loop), daemon=True).start()
    collect_at = tick_at = time.monotonic()
    while True:
        channel.sendall(encode(loop.tick()))
        if (now := time.monotonic()) > collect_at:
            gc.collect()
            collect_at = now + COLLECT_S
        tick_at = max(tick_at + TICK_S, now)
        if loop.hurry.wait(tick_at - time.monotonic()):
            loop.hurry.clear()
            tick_at = time.monotonic()


def _take_orders(channel: socket.socket, loop: Loop) -> None:
    with suppress(EOFError, OSError):
        while True:
            loop.orders.append(receive(channel))
    os._exit(0)


def _marked(key: int, work: Callable[[], None]) -> Callable[[], None]:
    """`work`, called from a function whose name tells in the traceback of a crash which source it was for."""

    def call() -> None:
        work()

    call.__code__ = call.__code__.replace(co_name=crash_marker(key))
    return call
