"""A pool of forked processes. Unlike joblib's, they share all that we hold without a copy."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from joblib import cpu_count

from streamseg.errors import StreamsegError

Job = TypeVar("Job")
Result = TypeVar("Result")

_work: Callable[[Any], Any]


@contextmanager
def forked(work: Callable[[Job], Result], most: int) -> Iterator[Callable[[Iterable[Job]], Iterator[Result]]]:
    """Gives a function that maps `work` over jobs. `work` is inherited and never pickled, so it may hold gigabytes."""
    try:
        with ProcessPoolExecutor(min(cpu_count(), most), multiprocessing.get_context("fork"), _begin, (work,)) as pool:
            yield partial(pool.map, _do)
    except BrokenExecutor:
        raise StreamsegError("a training process died, perhaps for lack of memory; run this again to resume") from None


def _begin(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _do(job: Any) -> Any:
    return _work(job)


def _end_with_parent() -> None:
    """Or the workers of a killed build would hold its memory for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
