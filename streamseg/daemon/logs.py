"""JSON lines on standard error, without secrets. A reader that falls behind loses lines and never stops the daemon."""

import faulthandler
import logging
import os
import queue
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from pythonjsonlogger.json import JsonFormatter

from streamseg.secrets import redact
from streamseg.timeline.utc import format_utc

MAX_WAITING_LINES = 10_000
_SYSLOG_PRIORITIES = {logging.CRITICAL: 2, logging.ERROR: 3, logging.WARNING: 4}


class _Formatter(JsonFormatter):
    def add_fields(self, fields: dict[str, Any], record: logging.LogRecord, extras: dict[str, Any]) -> None:
        fields.update(time=format_utc(record.created), level=record.levelname.lower())
        super().add_fields(fields, record, extras)
        fields.update({key: redact(fields[key]) for key in ("message", "exc_info", "stack_info") if key in fields})


class LogWriter(logging.Handler):
    """Making one sends all logging, warnings and uncaught exceptions of threads through it."""

    def __init__(self) -> None:
        super().__init__()
        self.setFormatter(_Formatter())
        self._lines: queue.Queue[str] = queue.Queue(MAX_WAITING_LINES)
        stream = os.fstat(sys.stderr.fileno())
        self._to_journal = os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
        threading.Thread(target=self._write, name="log", daemon=True).start()
        logging.basicConfig(handlers=[self], level=logging.INFO, force=True)
        logging.captureWarnings(True)
        faulthandler.enable()  # Shows where each thread was when the watchdog struck. It prints no values.
        threading.excepthook = _log_crash

    def emit(self, record: logging.LogRecord) -> None:
        # The journal takes this prefix off the line and makes it the entry's priority.
        prefix = f"<{_SYSLOG_PRIORITIES.get(record.levelno, 6)}>" if self._to_journal else ""
        with suppress(queue.Full):
            self._lines.put_nowait(f"{prefix}{self.format(record)}\n")

    def drain(self, deadline: float) -> None:
        while self._lines.unfinished_tasks and time.monotonic() < deadline:
            time.sleep(0.01)

    def _write(self) -> None:
        while True:
            line = self._lines.get().encode()
            with suppress(OSError):
                while line:
                    line = line[os.write(sys.stderr.fileno(), line) :]
            self._lines.task_done()


def _log_crash(crash: threading.ExceptHookArgs) -> None:
    logging.getLogger(__name__).critical("a thread failed", exc_info=crash.exc_value, extra={"event": "crashed"})
