"""A progress bar on standard error, for work that reports its steps through a callback."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress


@contextmanager
def steps(title: str, total: int) -> Iterator[Callable[[], None]]:
    """Yield the function to call after each step."""
    with Progress(console=Console(stderr=True, soft_wrap=True)) as progress:
        task = progress.add_task(title.ljust(26), total=total)
        yield lambda: progress.advance(task)
        progress.update(task, completed=total)
