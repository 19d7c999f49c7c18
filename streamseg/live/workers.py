"""Spreads sources over worker processes, and replaces a worker that dies.

Decoding then runs beside the engine instead of sharing its interpreter lock. When a worker crashes, the source
whose thread crashed gets a process of its own from then on, and the others reconnect at once.
"""

import os
import pickle
import queue
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from streamseg.files import scratch_file
from streamseg.live.events import Down, Ended, InputEvent, Reason
from streamseg.live.spec import Kind, SourceSpec

SHARED_WORKERS = max(4, min(os.cpu_count() or 1, 16))
QUEUED_BATCHES = 16
"""Beyond this the worker waits, and its rings fill."""
RESTART_S = 5.0
"""The pause after a worker that could not even start."""
FROZEN_S = 30.0
"""A worker that sends nothing for this long, not even an empty batch, is killed."""
# glibc would give each of a hundred threads a heap of its own.
_WORKER_ENVIRONMENT = {"MALLOC_ARENA_MAX": "2", "OPENBLAS_NUM_THREADS": "1"}


class Order(NamedTuple):
    key: int
    spec: SourceSpec | None
    """None stops the source."""
    failures: int = 0


class Batch(NamedTuple):
    at: float
    """All that the worker's sources had told by this time is in this batch or an earlier one."""
    news: dict[int, list[InputEvent]]


@dataclass(eq=False)
class Member:
    """A handle from `Pool.add`."""

    key: int
    spec: SourceSpec
    group: str
    """Members of one group share a worker."""
    crashes: int = 0
    restart_at: float = 0.0
    news: list[InputEvent] = field(default_factory=list)
    """What has come since the owner last emptied this list."""
    as_of: float = 0.0


class Pool:
    def __init__(self) -> None:
        self._members: dict[int, Member] = {}
        self._workers: dict[str, _Worker] = {}
        self._keys = count()

    def add(self, spec: SourceSpec) -> Member:
        sizes = Counter(member.group for member in self._members.values())
        shared = min((f"shared {number}" for number in range(SHARED_WORKERS)), key=sizes.__getitem__)
        # PortAudio finds a returning card only by starting afresh, which would stop any other card in its process.
        member = Member(next(self._keys), spec, spec.url if spec.kind is Kind.CARD else shared)
        self._members[member.key] = member
        self._start(member)
        return member

    def remove(self, member: Member) -> None:
        del self._members[member.key]
        if worker := self._workers.get(member.group):
            if self._in_group(member.group):
                worker.send(Order(member.key, None))
            else:
                self._workers.pop(member.group).kill()

    def collect(self) -> None:
        """Move what the workers have sent to the members. It never waits for a source."""
        for group, worker in list(self._workers.items()):
            ended, batch = not worker.receiver.is_alive(), None
            for batch in worker.batches():
                for key in batch.news.keys() & self._members.keys():
                    self._members[key].news += batch.news[key]
            if batch:
                for member in self._in_group(group):
                    member.as_of = batch.at
            if ended:
                self._replace(group)
        for member in self._members.values():
            if member.group not in self._workers and time.monotonic() >= member.restart_at:
                self._start_group(member.group)

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].kill()

    def _in_group(self, group: str) -> list[Member]:
        return [member for member in self._members.values() if member.group == group]

    def _start(self, member: Member) -> None:
        if worker := self._workers.get(member.group):
            worker.send(Order(member.key, member.spec, member.crashes))
        else:
            self._start_group(member.group)

    def _start_group(self, group: str) -> None:
        try:
            self._workers[group] = _Worker()
        except OSError as error:  # Out of memory, processes or descriptors. `collect` tries again.
            for member in self._in_group(group):
                _report(member, f"no decoding process could be started: {error.strerror}", RESTART_S)
            return
        for member in self._in_group(group):
            self._start(member)

    def _replace(self, group: str) -> None:
        worker, members = self._workers.pop(group), self._in_group(group)
        culprit = worker.culprit()
        cause = worker.kill()
        # If no thread is to blame, halving the group still corners a source that does it again.
        suspects = [member for member in members if member.key == culprit] or members[len(members) // 2 :]
        for member in members:
            member.crashes += suspects == [member]
            _report(member, f"the decoding process ended with {cause}", 0 if worker.has_run else RESTART_S)
        if worker.has_run and len(suspects) < len(members) and members[0].spec.kind is not Kind.CARD:
            apart = f"apart {next(self._keys)}"
            for member in suspects:
                member.group = apart


def _report(member: Member, detail: str, pause_s: float) -> None:
    member.as_of = time.monotonic()
    member.restart_at = member.as_of + pause_s
    member.news.append(Down(Reason.CRASHED, detail, member.as_of))
    if member.spec.kind is Kind.STDIN:
        member.news.append(Ended())


class _Worker:
    def __init__(self) -> None:
        self._crash_log = scratch_file()
        self._channel, theirs = socket.socketpair()
        with theirs:
            descriptors = theirs.fileno(), self._crash_log.fileno()
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "streamseg.live.worker_process", *map(str, descriptors)],
                pass_fds=descriptors,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # ALSA and FFmpeg print there, the latter with whole URLs.
                env={**_WORKER_ENVIRONMENT, **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
                process_group=0,  # Out of the reach of Ctrl-C.
            )
        self.has_run = False
        self._channel.settimeout(FROZEN_S)
        self._queue: queue.Queue[Batch] = queue.Queue(QUEUED_BATCHES)
        self.receiver = threading.Thread(target=self._receive, daemon=True)
        self.receiver.start()

    def send(self, order: Order) -> None:
        with suppress(OSError):  # The receiver notices too.
            self._channel.sendall(pickle.dumps(order))

    def batches(self) -> Iterator[Batch]:
        return (self._queue.get() for _ in range(self._queue.qsize()))

    def culprit(self) -> int | None:
        """The key of the source in whose thread a fatal signal came."""
        self._crash_log.seek(0)
        log = self._crash_log.read().decode(errors="replace")
        thread = re.search(r"Current thread 0x0*(\w+)", log)
        keys = re.findall(rf"Source (\d+) is thread 0x{thread[1]}\n", log) if thread else []
        return int(keys[-1]) if keys else None

    def kill(self) -> str:
        """End the process, and say how it ended."""
        self._process.kill()
        with suppress(subprocess.TimeoutExpired):  # A process that waits for a dead disk cannot be killed.
            self._process.wait(0.2)
        self._channel.shutdown(socket.SHUT_RDWR)
        while self.receiver.is_alive():
            list(self.batches())
            self.receiver.join(0.01)
        self._channel.close()
        self._crash_log.close()
        status = self._process.returncode or 0
        return f"the signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"status {status}"

    def _receive(self) -> None:
        with suppress(EOFError, OSError, pickle.UnpicklingError), self._channel.makefile("rb") as batches:
            while True:
                self._queue.put(pickle.load(batches))
                self.has_run = True
