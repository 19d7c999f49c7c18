"""The process in which readers run, so that FFmpeg can crash or hang without taking the monitor along.

It takes `Order`s from the socket whose descriptor it is given, sends `Batch`es back, and ends when that closes.
"""

import faulthandler
import os
import pickle
import signal
import socket
import sys
import threading
import time
from contextlib import suppress

from streamseg.sources.live.link import Link
from streamseg.sources.live.pool import SEND_INTERVAL_S, Batch, Order
from streamseg.sources.live.reader import follow

OVERDUE_S = 3.0
"""A reader this far past its deadline is stuck in a call that has no time-out, such as a name look-up."""
HUNG_S = 120.0
"""One this far past it will never return."""

Reader = tuple[Link, threading.Thread]


def main(channel: socket.socket, crash_descriptor: int) -> None:
    faulthandler.enable(crash_descriptor)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)  # systemd signals every process of a service; the monitor ends us.
    readers: dict[int, Reader] = {}
    threading.Thread(target=_take_orders, args=(channel, readers, crash_descriptor), daemon=True).start()
    reported: dict[int, float] = {}
    while True:
        now = time.monotonic()
        news = {}
        for key, (link, thread) in readers.copy().items():
            if (overdue_s := now - link.deadline) > OVERDUE_S and thread.ident:
                if overdue_s > HUNG_S:
                    signal.pthread_kill(thread.ident, signal.SIGABRT)
                if reported.get(key) != link.deadline:
                    reported[key] = link.deadline
                    link.report(link.stalled())
            if items := link.ring.drain():
                news[key] = items
            if link.stop.is_set() and not thread.is_alive():
                del readers[key]
                reported.pop(key, None)
        channel.sendall(pickle.dumps(Batch(now, news), pickle.HIGHEST_PROTOCOL))
        time.sleep(SEND_INTERVAL_S)


def _take_orders(channel: socket.socket, readers: dict[int, Reader], crash_descriptor: int) -> None:
    with suppress(EOFError, OSError, pickle.UnpicklingError), channel.makefile("rb") as orders:
        while True:
            order: Order = pickle.load(orders)
            if order.spec is None:
                readers[order.key][0].stop.set()
                continue
            link = Link(order.spec)
            thread = threading.Thread(target=_read, args=(link, order, crash_descriptor), daemon=True)
            readers[order.key] = link, thread
            thread.start()
    os._exit(0)


def _read(link: Link, order: Order, crash_descriptor: int) -> None:
    os.write(crash_descriptor, f"Source {order.key} is thread {threading.get_ident():#x}\n".encode())
    follow(link, order.failures)


if __name__ == "__main__":
    with suppress(OSError):
        main(socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2]))
    os._exit(0)
