"""Shows on standard error how far long work has come."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Protocol

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

from streamseg.text import clock_time

LOG_INTERVAL_S = 10.0
REDRAW_INTERVAL_S = 0.1


class Advance(Protocol):
    def __call__(self, amount: float = 1, /) -> None: ...


@contextmanager
def progress(title: str, total: float) -> Iterator[Advance]:
    """Yield the function to call with each amount that is done. A terminal gets a bar, and a log a line now and then.

    What is printed on the terminal meanwhile appears above the bar. No thread is started, so it is safe to fork.
    """
    terminal, console = sys.stderr.isatty(), Console(stderr=True, soft_wrap=True)
    bar = Progress(console=console, auto_refresh=False, transient=True, redirect_stdout=sys.stdout.isatty())
    task = bar.add_task(escape(title), total=total)
    began_s = shown_s = time.monotonic()

    def advance(amount: float = 1, /) -> None:
        nonlocal shown_s
        bar.advance(task, amount)
        now_s, share = time.monotonic(), bar.tasks[0].percentage / 100
        if now_s - shown_s < (REDRAW_INTERVAL_S if terminal else LOG_INTERVAL_S) or not share:
            return
        shown_s = now_s
        if terminal:
            bar.refresh()
        else:
            left = clock_time((now_s - began_s) * (1 - share) / share)
            print(f"streamseg: {title}: {share:.0%}, about {left} left", file=sys.stderr)

    with bar if terminal else nullcontext():
        yield advance
