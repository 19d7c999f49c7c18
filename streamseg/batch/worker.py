"""A process that runs jobs one at a time, so that a file which crashes the decoder takes nothing else with it.

Workers only read. Their results go back to the command, which writes them, so a killed one leaves nothing behind.
"""

import os
import signal
import sys
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection

from streamseg.batch.job import FileJob, Outcome
from streamseg.errors import InputError, StreamsegError


class Worker:
    """Its process starts with the first job, and again after a crash. It ends when ours does."""

    connection: Connection
    job: FileJob

    def __init__(self, *, fork: bool) -> None:
        """A fork starts at once, with the model loaded, but is safe only in a program without threads."""
        self._fork = fork
        self._pid: int | None = None

    def begin(self, job: FileJob) -> None:
        if self._pid is None:
            self._start()
        self.job = job
        with suppress(OSError):  # If it has died, `outcome` says so.
            self.connection.send(job)

    def outcome(self) -> Outcome:
        """Wait for the job to end."""
        try:
            outcome: Outcome = self.connection.recv()
        except (EOFError, OSError):
            return InputError(f"{self.job.path}: the decoder crashed ({self.stop()})")
        return outcome

    def stop(self) -> str:
        """End the process, and say how it ended."""
        pid, self._pid = self._pid, None
        if pid is None:
            return "not started"
        os.kill(pid, signal.SIGKILL)
        self.connection.close()
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        return str(signal.strsignal(-code)) if code < 0 else f"exit status {code}"

    def _start(self) -> None:
        self.connection, theirs = Pipe()
        with theirs:
            if not self._fork:
                command = [sys.executable, "-P", "-m", __name__]
                environment = {"OPENBLAS_NUM_THREADS": "1"} | dict(os.environ)
                as_input = [(os.POSIX_SPAWN_DUP2, theirs.fileno(), 0)]
                self._pid = os.posix_spawn(sys.executable, command, environment, file_actions=as_input)
            elif pid := os.fork():
                self._pid = pid
            else:
                try:
                    self.connection.close()
                    _serve(theirs)
                finally:
                    os._exit(1)


def _serve(connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the command, which then stops us.
    with suppress(EOFError, OSError):
        while True:
            connection.send(_attempt(connection.recv()))


def _attempt(job: FileJob) -> Outcome:
    try:
        return list(job.run())
    except StreamsegError as error:
        return error
    except Exception as error:  # One odd file must not end a run over a whole archive.
        return InputError(f"{job.path}: could not be labelled ({error!r})")


if __name__ == "__main__":
    _serve(Connection(0))
