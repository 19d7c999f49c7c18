"""Runs training's independent jobs on all cores, behind a progress bar."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from joblib import Parallel, delayed

from streamseg.progress import progress

Result = TypeVar("Result")


def run_jobs(title: str, work: Callable[..., Result], jobs: Sequence[tuple[Any, ...]]) -> Iterator[Result]:
    """Yield `work(*job)` for each job, in order. Workers share large arrays through memory maps."""
    if jobs:
        results = Parallel(n_jobs=-1, return_as="generator")(delayed(work)(*job) for job in jobs)
        with progress(title, len(jobs)) as advance:
            for result in results:
                advance()
                yield result
