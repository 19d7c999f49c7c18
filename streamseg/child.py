"""A child process that can be killed at any moment, and the messages to and from it.

Decoders run in such processes because they can crash or hang. The standard process pool would not do: it cannot kill
one worker, and a crash fails the work of all.
"""

import multiprocessing
import os
import pickle
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pkgutil import resolve_name
from typing import Any

_HEADER_BYTES = 8
_DYING_S = 0.5
"""A process that waits for a dead disk cannot be killed, and is not waited for."""
# glibc would give each of a hundred threads a heap of its own.
_ENVIRONMENT = {"MALLOC_ARENA_MAX": "2", "OPENBLAS_NUM_THREADS": "1"}


class Child:
    """Runs the function `module:name` with its end of a socket, and `descriptors`. Our end is `channel`.

    A fork starts at once, with all that we have loaded, but is safe only while this process has no other threads.
    """

    def __init__(self, function: str, *descriptors: int, fork: bool = False) -> None:
        self.channel, theirs = socket.socketpair()
        self._process: BaseProcess | subprocess.Popen[bytes]
        with theirs:
            if fork:
                context = multiprocessing.get_context("fork")
                self._process = context.Process(target=self._run_forked, args=(function, theirs, *descriptors))
                self._process.start()
            else:
                descriptors = theirs.fileno(), *descriptors
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__, function, *map(str, descriptors)],
                    pass_fds=descriptors,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,  # ALSA and FFmpeg print there, the latter with whole URLs.
                    env={**_ENVIRONMENT, **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
                    process_group=0,  # Out of the reach of Ctrl-C.
                )
        self.pid = self._process.pid or 0

    def kill(self) -> str:
        """End the process, and say how it ended. A thread that waits for a message gets the end of the channel."""
        self._process.kill()
        if isinstance(self._process, BaseProcess):
            self._process.join(_DYING_S)
            status = self._process.exitcode or 0
        else:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_DYING_S)
            status = self._process.returncode or 0
        with suppress(OSError):
            self.channel.shutdown(socket.SHUT_RDWR)
        return f"the signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"status {status}"

    def _run_forked(self, function: str, channel: socket.socket, *descriptors: int) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then kills us.
        self.channel.close()
        _run(function, channel, *descriptors)


def encode(message: object) -> bytes:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return len(data).to_bytes(_HEADER_BYTES) + data


def receive(channel: socket.socket) -> Any:
    """The next message. Raises `EOFError` or `OSError` when the other side has gone."""
    return pickle.loads(_read(channel, int.from_bytes(_read(channel, _HEADER_BYTES))))


def _read(channel: socket.socket, size: int) -> bytes:
    """In one call if it can be, since each call must wait its turn for the interpreter lock."""
    data = b""
    while len(data) < size:
        if not (more := channel.recv(size - len(data), socket.MSG_WAITALL)):
            raise EOFError
        data += more
    return data


def _run(function: str, channel: socket.socket, *descriptors: int) -> None:
    with suppress(EOFError, OSError):
        resolve_name(function)(channel, *descriptors)
    os._exit(0)


if __name__ == "__main__":
    _run(sys.argv[1], socket.socket(fileno=int(sys.argv[2])), *map(int, sys.argv[3:]))
