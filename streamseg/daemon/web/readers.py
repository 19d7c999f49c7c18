"""Processes of low priority that read stored files, so that no request takes the interpreter from the audio."""

import asyncio
import json
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection

from streamseg.errors import StreamsegError

PROCESSES = 2
ANSWER_TIMEOUT_S = 60.0

# After a kill, multiprocessing's helper process tidies up and would say so, in plain text, in our JSON log.
sys.warnoptions.append("ignore:resource_tracker")


class ReaderPool:
    """Runs functions in processes that start when they are first needed, and are replaced if one dies or hangs."""

    def __init__(self) -> None:
        self._executor: ProcessPoolExecutor | None = None
        self._lifeline: tuple[Connection, ...] = ()
        """A pipe that carries nothing. The processes end when it closes, as it does even if the daemon is killed."""
        self._turns = asyncio.Semaphore(PROCESSES)

    async def ask(self, question: Callable[[], object]) -> bytes:
        """What `question` returns, as JSON."""
        async with self._turns:
            executor = None
            try:
                executor = self._executor or self._start()
                async with asyncio.timeout(ANSWER_TIMEOUT_S):
                    return await asyncio.wrap_future(executor.submit(_answer, question))
            except (BrokenExecutor, OSError):
                if executor is self._executor:
                    self.stop()
                raise StreamsegError("the stored timelines could not be read") from None

    def stop(self) -> None:
        if self._executor:
            self._executor.shutdown(wait=False)
        for end in self._lifeline:
            end.close()
        self._executor, self._lifeline = None, ()

    def _start(self) -> ProcessPoolExecutor:
        context = multiprocessing.get_context("spawn")
        self._lifeline = context.Pipe(duplex=False)
        self._executor = ProcessPoolExecutor(PROCESSES, context, _prepare_process, self._lifeline[:1])
        return self._executor


def _prepare_process(lifeline: Connection) -> None:
    def end_with_daemon() -> None:
        with suppress(EOFError):
            lifeline.recv_bytes()
        os._exit(0)

    os.nice(10)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process of the terminal.
    threading.Thread(target=end_with_daemon, daemon=True).start()


def _answer(question: Callable[[], object]) -> bytes:
    return json.dumps(question()).encode()
