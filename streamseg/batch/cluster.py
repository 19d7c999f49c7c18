"""Runs jobs on a Dask cluster whose workers see the inputs under the same paths."""

# Dask has few type annotations.
# mypy: allow-untyped-calls

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from streamseg.batch.job import FileJob
from streamseg.batch.pool import Outcome, Outcomes, Worker
from streamseg.errors import InputError, StreamsegError, UsageError, needs_extra

CONNECT_TIMEOUT_S = 10

_per_thread = threading.local()


def run_on_cluster(jobs: Sequence[FileJob], address: str, warn: Callable[[str], None]) -> Outcomes:
    """Dask gives the jobs of a worker that dies to the others."""
    with needs_extra("cluster"):
        import distributed
    logging.disable()  # Dask and Tornado log tracebacks. We report each failure once, in one line.
    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise UsageError(f"no Dask scheduler answers at {address} ({error})") from None
    with client:
        if not client.nthreads():
            warn("the cluster has no workers yet; waiting for one")
        futures = client.map(_label, [_portable(job) for job in jobs], pure=False)
        indices = {future.key: index for index, future in enumerate(futures)}
        for future in distributed.as_completed(futures, loop=client.loop):
            index = indices[future.key]
            try:
                outcome = future.result()
            except distributed.KilledWorker:
                outcome = Outcome(InputError(f"{jobs[index].path}: every worker that took this file died"))
            except Exception as error:
                raise StreamsegError(f"the cluster at {address} failed ({error!r})") from None
            future.release()
            yield index, outcome


def _portable(job: FileJob) -> FileJob:
    """The same job for a process with another working folder."""
    model = Path(job.options.model)
    options = job.options.with_model(str(model.absolute())) if model.is_file() else job.options
    return replace(job, path=job.path.absolute(), options=options)


def _label(job: FileJob) -> Outcome:
    """Each of Dask's threads has a process of ours: a crash spares Dask's worker, and no thread waits for the GIL."""
    if not hasattr(_per_thread, "worker"):
        _per_thread.worker = Worker(fork=False)
    worker: Worker = _per_thread.worker
    return worker.run(job)
