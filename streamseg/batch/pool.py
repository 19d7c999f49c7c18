"""Runs jobs in worker processes, so that a file which crashes or hangs its decoder takes nothing else with it.

Results go back to the command, which alone puts outputs in place.
"""

import os
import queue
import selectors
import socket
import sys
import threading
import time
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any, NamedTuple

from streamseg.batch.job import FileJob, Frames
from streamseg.child import Child, encode, receive
from streamseg.errors import InputError, StreamsegError

HUNG_S = 60
"""A worker that decodes nothing for this long is killed. A sleeping disk wakes sooner."""
_HEARTBEAT_S = 0.5
_SERVE = f"{__name__}:serve"


class Outcome(NamedTuple):
    results: list[Any] | StreamsegError
    warnings: Sequence[str] = ()


Outcomes = Generator[tuple[int, Outcome], None, None]
"""The index of each job with its outcome, as they end. Closing the generator stops the work."""


def run_here(jobs: Sequence[FileJob], processes: int | None) -> Outcomes:
    """With no number of `processes`, there is one for each core. A thread waits for each."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    workers = [Worker(fork=sys.platform == "linux") for _ in range(min(processes or cores, len(jobs)))]
    idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def run(index: int) -> tuple[int, Outcome]:
        worker = idle.get()
        try:
            return index, worker.run(jobs[index])
        finally:
            idle.put(worker)

    with ThreadPoolExecutor(len(workers)) as threads:
        try:
            for future in as_completed(threads.submit(run, index) for index in range(len(jobs))):
                yield future.result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            for worker in workers:
                worker.close()


def in_order(outcomes: Outcomes) -> Outcomes:
    early: dict[int, Outcome] = {}
    due = 0
    try:
        for index, outcome in outcomes:
            early[index] = outcome
            while due in early:
                yield due, early.pop(due)
                due += 1
    finally:
        outcomes.close()


class Worker:
    """A process that runs jobs one at a time, and is replaced after a crash or a hang. It ends when ours does."""

    def __init__(self, *, fork: bool) -> None:
        self._child = Child(_SERVE, fork=fork)
        self._replacing, self._closed = threading.Lock(), False

    def run(self, job: FileJob) -> Outcome:
        try:
            self._child.channel.sendall(encode(job))
            while self._is_heard():
                if outcome := receive(self._child.channel):
                    assert isinstance(outcome, Outcome)
                    return outcome
        except (EOFError, OSError):
            return Outcome(InputError(f"{job.path}: the decoder crashed with {self._replace()}"))
        self._replace()
        return Outcome(InputError(f"{job.path}: the decoder hung, and was stopped after {HUNG_S} s without audio"))

    def close(self) -> None:
        with self._replacing:
            self._closed = True
            self._child.kill()

    def _is_heard(self) -> bool:
        """Waits a second at a time, so that time in which we were suspended too counts as one."""
        with selectors.DefaultSelector() as selector:
            selector.register(self._child.channel, selectors.EVENT_READ)
            return any(selector.select(1) for _ in range(HUNG_S))

    def _replace(self) -> str:
        with self._replacing:
            ending = self._child.kill()
            if not self._closed:
                self._child.channel.close()
                self._child = Child(_SERVE)
            return ending


def serve(channel: socket.socket) -> None:
    """The worker's side. While frames keep coming, it sends None as a sign of life."""

    def with_heartbeat(frames: Frames) -> Frames:
        due_s = 0.0
        for frame in frames:
            if (now_s := time.monotonic()) > due_s:
                channel.sendall(encode(None))
                due_s = now_s + _HEARTBEAT_S
            yield frame

    while True:
        job: FileJob = receive(channel)
        warnings: list[str] = []
        try:
            outcome = Outcome(list(job.run(warnings.append, with_heartbeat)), warnings)
        except StreamsegError as error:
            outcome = Outcome(error)
        except Exception as error:  # One odd file must not end a run over a whole archive.
            outcome = Outcome(InputError(f"{job.path}: could not be read ({error!r})"))
        channel.sendall(encode(outcome))
