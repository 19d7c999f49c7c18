"""The process in which readers run, so that FFmpeg can crash or hang without taking the monitor along.

It takes `Order`s from the socket whose descriptor it is given, sends `Batch`es back, and ends when that closes.
"""

import faulthandler
import gc
import os
import pickle
import signal
import socket
import sys
import threading
import time
from contextlib import suppress

from streamseg.live.events import Outage, Reason
from streamseg.live.feed import HUNG_S, OVERDUE_S, Feed
from streamseg.live.reader import follow
from streamseg.live.workers import Batch, Order

SEND_INTERVAL_S = 0.025
HEARTBEAT_S = 0.2
COLLECT_S = 10.0
"""A closed PyAV container is a cycle of few objects and much memory, so Python would leave it for days."""

Reader = tuple[Feed, threading.Thread]


def main(channel: socket.socket, crash_descriptor: int) -> None:
    faulthandler.enable(crash_descriptor)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)  # systemd signals every process of a service; the monitor ends us.
    gc.freeze()
    readers: dict[int, Reader] = {}
    threading.Thread(target=_take_orders, args=(channel, readers, crash_descriptor), daemon=True).start()
    reported: dict[int, float] = {}
    collect_at = sent_at = 0.0
    while True:
        now = time.monotonic()
        if now > collect_at:
            gc.collect()
            collect_at = now + COLLECT_S
        news, may_start = {}, True
        for key, (feed, thread) in readers.copy().items():
            if not thread.ident:
                if not may_start:  # One a round, or hundreds of opening bursts would be in memory at once.
                    continue
                may_start = False
                try:
                    thread.start()
                except RuntimeError:
                    feed.report(Outage(Reason.CRASHED, "no thread could be started; raise the limit on tasks"))
            elif (overdue_s := now - feed.deadline) > OVERDUE_S:
                if overdue_s > HUNG_S:
                    signal.pthread_kill(thread.ident, signal.SIGABRT)
                if reported.get(key) != feed.deadline:
                    reported[key] = feed.deadline
                    feed.report(feed.stalled())
            if items := feed.ring.drain():
                news[key] = items
            if feed.stop.is_set() and not thread.is_alive():
                del readers[key]
                reported.pop(key, None)
        if news or now > sent_at + HEARTBEAT_S:
            channel.sendall(pickle.dumps(Batch(now, news), pickle.HIGHEST_PROTOCOL))
            sent_at = now
        time.sleep(SEND_INTERVAL_S)


def _take_orders(channel: socket.socket, readers: dict[int, Reader], crash_descriptor: int) -> None:
    with suppress(EOFError, OSError, pickle.UnpicklingError), channel.makefile("rb") as orders:
        while True:
            order: Order = pickle.load(orders)
            if order.spec is None:
                readers[order.key][0].stop.set()
                continue
            feed = Feed(order.spec)
            thread = threading.Thread(target=_read, args=(feed, order, crash_descriptor), daemon=True)
            readers[order.key] = feed, thread
    os._exit(0)


def _read(feed: Feed, order: Order, crash_descriptor: int) -> None:
    os.write(crash_descriptor, f"Source {order.key} is thread {threading.get_ident():#x}\n".encode())
    follow(feed, order.failures)


if __name__ == "__main__":
    with suppress(OSError):
        main(socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2]))
    os._exit(0)
