"""Spreads sources over worker processes, and replaces a worker that dies."""

import os
import queue
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from streamseg.child import Child, encode, receive
from streamseg.files import scratch_file
from streamseg.live.awake import AwakeTime
from streamseg.live.events import Down, Ended, InputEvent, Reason
from streamseg.live.spec import Kind, SourceSpec

SHARED_WORKERS = max(4, min(os.cpu_count() or 1, 16))
QUEUED_BATCHES = 4
"""Beyond this the worker waits, and the audio stays in its sockets."""
RESTART_S = 5.0
"""The pause after a worker that could not even start."""
FROZEN_S = 30.0
"""A worker that sends nothing for this long, not even an empty batch, is killed."""
STARTING_S = 300.0
"""The same until its first batch. On a slow or busy host, loading the libraries alone can outlast `FROZEN_S`."""
FORGIVE_S = 3_600.0
"""A source that has not crashed its own worker for this long goes back to a shared one when it next reconnects."""


class Order(NamedTuple):
    key: int
    spec: SourceSpec | None
    """None stops the source."""
    failures: int = 0


class Batch(NamedTuple):
    at: float
    """All that the worker's sources had told by this time is in this batch or an earlier one."""
    events: dict[int, list[InputEvent]]


@dataclass(eq=False)
class Member:
    """A handle from `Pool.add`."""

    key: int
    spec: SourceSpec
    group: str
    """Members of one group share a worker."""
    crashes: int = 0
    crashed_at: float | None = None
    """None unless it has been set apart."""
    restart_at: float = 0.0
    events: list[InputEvent] = field(default_factory=list)
    """What has come since the owner last emptied this list."""
    as_of: float = 0.0


def crash_marker(key: int) -> str:
    """What a worker's traceback holds if it crashed while working for this source."""
    return f"<source {key}>"


class Pool:
    """The worker processes of a `Monitor`, and which source is in which.

    Decoding there runs beside the engine instead of sharing its interpreter lock, and cannot crash the monitor. When
    a worker dies, its sources reconnect in a new one. If one of them crashed it, that one gets a process of its own.
    """

    def __init__(self) -> None:
        self._members: dict[int, Member] = {}
        self._groups: dict[str, list[Member]] = {}
        self._workers: dict[str, _Worker] = {}
        self._keys = count()
        self._changed: dict[int, Member] = {}
        self._awake = AwakeTime()
        self._arrived = threading.Event()

    def add(self, spec: SourceSpec) -> Member:
        # PortAudio finds a returning card only by starting afresh, which would stop any other card in its process.
        member = Member(next(self._keys), spec, spec.url if spec.kind is Kind.CARD else self._smallest_group())
        self._join(member)
        return member

    def remove(self, member: Member) -> None:
        del self._members[member.key]
        self._changed.pop(member.key, None)
        self._groups[member.group].remove(member)
        if not self._groups[member.group]:
            del self._groups[member.group]
        if worker := self._workers.get(member.group):
            if member.group in self._groups:
                worker.send(Order(member.key, None))
            else:
                self._workers.pop(member.group).kill()

    def collect(self, wait_s: float = 0.0) -> list[Member]:
        """Wait at most so long for a worker's tick, and return the members whose `events` or `as_of` are new."""
        self._arrived.wait(wait_s)
        self._arrived.clear()
        self._awake.beat()
        for group, worker in list(self._workers.items()):
            ended = not worker.receiver.is_alive()
            for batch in worker.batches():
                worker.heard_at, worker.has_run = self._awake.now(), True
                for member in self._groups[group]:
                    member.events += batch.events.get(member.key, ())
                    member.as_of, self._changed[member.key] = batch.at, member
            if ended or self._awake.now() - worker.heard_at > (FROZEN_S if worker.has_run else STARTING_S):
                self._replace(group)
            elif (member := self._groups[group][0]).crashed_at is not None:
                self._forgive(member, member.crashed_at)
        for group in self._groups.keys() - self._workers.keys():
            if time.monotonic() >= self._groups[group][0].restart_at:
                self._start_group(group)
        changed, self._changed = self._changed, {}
        return list(changed.values())

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].kill()

    def _smallest_group(self) -> str:
        shared = (f"shared {number}" for number in range(SHARED_WORKERS))
        return min(shared, key=lambda group: len(self._groups.get(group, ())))

    def _join(self, member: Member) -> None:
        self._members[member.key] = self._changed[member.key] = member
        self._groups.setdefault(member.group, []).append(member)
        if worker := self._workers.get(member.group):
            worker.send(Order(member.key, member.spec, member.crashes))
        else:
            self._start_group(member.group)

    def _start_group(self, group: str) -> None:
        try:
            worker = self._workers[group] = _Worker(self._arrived, self._awake.now())
        except OSError as error:  # Out of memory, processes or descriptors. `collect` tries again.
            return self._report(group, f"no decoding process could be started: {error.strerror}", RESTART_S)
        for member in self._groups[group]:
            worker.send(Order(member.key, member.spec, member.crashes))
        return None

    def _replace(self, group: str) -> None:
        worker, members = self._workers.pop(group), self._groups[group]
        frozen, traceback = worker.receiver.is_alive(), worker.traceback()
        cause = worker.kill()
        detail = f"the decoding process {'froze' if frozen else f'ended with {cause}'}"
        self._report(group, detail, 0 if worker.has_run else RESTART_S)
        if culprit := next((member for member in members if crash_marker(member.key) in traceback), None):
            culprit.crashes += 1
            if culprit.spec.kind is not Kind.CARD:
                self.remove(culprit)
                culprit.group, culprit.crashed_at = f"apart {culprit.key}", time.monotonic()
                self._join(culprit)

    def _forgive(self, member: Member, crashed_at: float) -> None:
        if member.events and isinstance(member.events[-1], Down) and time.monotonic() - crashed_at > FORGIVE_S:
            self.remove(member)
            member.group, member.crashes, member.crashed_at = self._smallest_group(), 0, None
            self._join(member)

    def _report(self, group: str, detail: str, pause_s: float) -> None:
        for member in self._groups[group]:
            member.as_of, self._changed[member.key] = time.monotonic(), member
            member.restart_at = member.as_of + pause_s
            member.events.append(Down(Reason.CRASHED, detail, member.as_of))
            if member.spec.kind is Kind.STDIN:
                member.events.append(Ended())


class _Worker:
    def __init__(self, arrived: threading.Event, now: float) -> None:
        self.heard_at, self._arrived = now, arrived
        self._crash_log = scratch_file()
        self._child = Child("streamseg.live.worker_process:main", self._crash_log.fileno())
        self.has_run = False
        self._queue: queue.Queue[Batch] = queue.Queue(QUEUED_BATCHES)
        self.receiver = threading.Thread(target=self._receive, daemon=True)
        self.receiver.start()
        self._orders: queue.SimpleQueue[Order | None] = queue.SimpleQueue()
        threading.Thread(target=self._send_orders, daemon=True).start()

    def send(self, order: Order) -> None:
        self._orders.put(order)

    def batches(self) -> Iterator[Batch]:
        return (self._queue.get() for _ in range(self._queue.qsize()))

    def traceback(self) -> str:
        """Where the process crashed or, if it is still there, where its loop is stuck."""
        if self.receiver.is_alive():
            os.kill(self._child.pid, signal.SIGABRT)
            self.receiver.join(0.2)
        self._crash_log.seek(0)
        return self._crash_log.read().decode(errors="replace")

    def kill(self) -> str:
        """End the process, and say how it ended."""
        ending = self._child.kill()
        self._orders.put(None)
        while self.receiver.is_alive():
            list(self.batches())
            self.receiver.join(0.01)
        self._child.channel.close()
        self._crash_log.close()
        return ending

    def _send_orders(self) -> None:
        """In a thread, since a worker that is starting or frozen takes none."""
        with suppress(OSError):  # The receiver notices too.
            for order in iter(self._orders.get, None):
                self._child.channel.sendall(encode(order))

    def _receive(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._queue.put(receive(self._child.channel))
                self._arrived.set()
