"""Runs jobs on this machine's cores."""

import sys
from collections.abc import Generator, Sequence
from multiprocessing.connection import wait

from streamseg.batch.job import FileJob, Outcome
from streamseg.batch.worker import Worker

Outcomes = Generator[tuple[int, Outcome], None, None]
"""The index of each job with its outcome, as they end. Closing the generator stops the work."""


def run_here(jobs: Sequence[FileJob], processes: int) -> Outcomes:
    waiting = enumerate(jobs)
    workers = [Worker(fork=sys.platform == "linux") for _ in range(min(processes, len(jobs)))]
    busy: dict[Worker, int] = {}

    def employ(worker: Worker) -> None:
        if following := next(waiting, None):
            busy[worker] = following[0]
            worker.begin(following[1])

    try:
        for worker in workers:
            employ(worker)
        while busy:
            ready = wait([worker.connection for worker in busy])
            for worker in [worker for worker in busy if worker.connection in ready]:
                ended = busy.pop(worker), worker.outcome()
                employ(worker)
                yield ended
    finally:
        for worker in workers:
            worker.stop()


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
