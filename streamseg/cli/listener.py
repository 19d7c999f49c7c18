"""`streamseg listen`: the monitor's loop for one source, written to a file, a pipe or a terminal."""

import fcntl
import os
import select
import stat
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TextIO

from streamseg.cli.signals import stop_signals
from streamseg.cli.terminal import Terminal
from streamseg.daemon.storage.folder import cut_torn_line
from streamseg.errors import InputError, UsageError
from streamseg.live.monitor import STEP_S, Monitor, Update
from streamseg.live.spec import Kind, SourceSpec
from streamseg.model import Model
from streamseg.options import Options
from streamseg.outputs import is_timeline
from streamseg.timeline.reader import MAX_LINE_CHARACTERS
from streamseg.timeline.records import ChangeRecord, to_line


def listen_to(spec: SourceSpec, options: Options[Model], path: Path | None) -> None:
    """A stream or a card is retried for ever. A file or standard input that cannot be read raises `InputError`."""
    with stop_signals() as signals, _output(path) as output, closing(Monitor()) as monitor:
        terminal = _terminal(output, to_file=path is not None)
        monitor.add(spec, options)
        closed = select.poll()
        closed.register(output, 0)  # Only errors: a pipe may not be written to again for a minute.

        def write(update: Update) -> None:
            if update.records and not output.isatty():
                output.write("".join(map(to_line, update.records)))
                output.flush()

        with closing(terminal):
            has_run = False
            while not closed.poll(0):
                if not (update := (monitor.close() if signals else monitor.step(STEP_S)).get(spec.name)):
                    continue
                has_run |= any(isinstance(record, ChangeRecord) for record in update.records) or update.up
                if update.failed and spec.kind in (Kind.FILE, Kind.STDIN):
                    for last in (update, *monitor.close().values()) if has_run else ():
                        write(last)
                    raise InputError(f"standard input: {update.detail}" if spec.url == "-" else str(update.detail))
                write(update)
                terminal.show(spec.name, update)
                if update.ended:
                    return


def _terminal(output: TextIO, *, to_file: bool) -> Terminal:
    if output.isatty():
        return Terminal(output, live=True, rows=True)
    # Whatever reads a pipe may well print on the same terminal.
    to_file = to_file or stat.S_ISREG(os.fstat(output.fileno()).st_mode)
    return Terminal(sys.stderr, live=to_file and sys.stderr.isatty(), rows=False)


@contextmanager
def _output(path: Path | None) -> Iterator[TextIO]:
    """Live audio cannot be heard again, so an existing timeline is continued and never replaced."""
    with suppress(BrokenPipeError):
        if path is None:
            with open(sys.stdout.fileno(), "w", errors="replace", closefd=False) as stdout:
                yield stdout
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as file:
            if path.is_file():
                _claim(path, file)
            yield file


def _claim(path: Path, file: TextIO) -> None:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UsageError(f"{path}: another streamseg process is writing this file") from None
    with path.open("r+b") as existing:
        if not (is_timeline(path) or _is_torn(existing.readline(MAX_LINE_CHARACTERS), b'{"type": "start"')):
            raise UsageError(f"{path}: this file exists and is not a timeline")
        existing.seek(max(0, path.stat().st_size - MAX_LINE_CHARACTERS))
        if _is_torn(existing.read().rpartition(b"\n")[2], b'{"type": "'):
            cut_torn_line(existing.fileno())
        else:  # An editor may have left the last line without its end.
            existing.write(b"\n")


def _is_torn(line: bytes, opening: bytes) -> bool:
    """Whether this is no more than a killed run can leave of a line: its beginning, or after a power cut zeros."""
    line = line.rstrip(b"\0")
    return line[: len(opening)] == opening[: len(line)] and not line.rstrip().endswith(b"}") and b"\n" not in line
