"""Shows how far a run over many files has come, on standard error."""

import sys
import time
from collections.abc import Sequence
from datetime import timedelta

LOG_INTERVAL_S = 10.0
REDRAW_INTERVAL_S = 0.1
BAR_WIDTH = 20


class Progress:
    """One line that is redrawn on a terminal, or a line now and then in a log. The estimate goes by bytes."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self._files, self._bytes = len(sizes), max(1, sum(sizes))
        self._files_done = self._bytes_done = 0
        self._terminal = sys.stderr.isatty()
        self._began_s = self._shown_s = time.monotonic()
        self._drawn = False
        self._show()

    def advance(self, size: int) -> None:
        self._files_done += 1
        self._bytes_done += size
        if not self._drawn or time.monotonic() - self._shown_s >= REDRAW_INTERVAL_S:
            self._show()

    def clear(self) -> None:
        """Make way for other text."""
        if self._drawn:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
            self._drawn = False

    def _show(self) -> None:
        now_s, share = time.monotonic(), self._bytes_done / self._bytes
        text = f"{self._files_done} of {self._files} files, {share:.0%}"
        if share:
            text += f", about {timedelta(seconds=round((now_s - self._began_s) * (1 - share) / share))} left"
        if self._terminal:
            print(f"\r[{'#' * int(share * BAR_WIDTH):<{BAR_WIDTH}}] {text}\x1b[K", end="", file=sys.stderr, flush=True)
            self._shown_s, self._drawn = now_s, True
        elif now_s - self._shown_s >= LOG_INTERVAL_S:
            print(f"streamseg: {text}", file=sys.stderr)
            self._shown_s = now_s
