"""One source's folder on disk: its lock, its daily files, and the state of its alarms.

A file only ever grows by whole lines. What a failed write, a kill or a power cut leaves of a line is cut off.
"""

import fcntl
import json
import mmap
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from streamseg.errors import StreamsegError
from streamseg.files import replacing
from streamseg.timeline.reader import parse_record
from streamseg.timeline.records import StretchRecord
from streamseg.timeline.utc import format_utc

LOCK_FILE = ".lock"
STATE_FILE = ".alarms.json"
_DAILY_FILES = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9].jsonl"


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock: int | None = None
        self._file: int | None = None
        self._inode = 0

    def claim(self) -> None:
        """Create the folder and lock it, unless that is done. The kernel lifts the lock however the process ends."""
        if self._lock is not None and os.fstat(self._lock).st_ino == _inode(self.path / LOCK_FILE):
            return
        self.release()
        self.path.mkdir(parents=True, exist_ok=True)
        lock = os.open(self.path / LOCK_FILE, os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
            raise StreamsegError(f"{self.path}: another streamseg process is writing this folder") from None
        self._lock = lock

    def release(self) -> None:
        self._close_file()
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def _close_file(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            with suppress(OSError):
                os.close(file)

    def file(self, date: str) -> Path:
        return self.path / f"{date}.jsonl"

    def append(self, date: str, lines: bytes, header: bytes) -> None:
        """Write all of the lines or none. If they are the first in their file, `header` goes before them."""
        path = self.file(date)
        if self._file is None or _inode(path) != self._inode:  # Another day, or somebody has taken the file away.
            self._close_file()
            self.claim()
            self._file = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o666)
            self._inode = os.fstat(self._file).st_ino
            if not cut_torn_line(self._file) and not lines.startswith(header):
                lines = header + lines
        written = 0
        try:
            while written < len(lines):
                written += os.write(self._file, lines[written:])
        except OSError:
            with suppress(OSError):
                os.ftruncate(self._file, os.fstat(self._file).st_size - written)
            self._close_file()
            raise

    def recover(self) -> float | None:
        """Mend what the last run left, and return the UTC time at which its spans and gaps end, or would begin."""
        ends, today = [], format_utc(time.time())[:10]
        paths = sorted(path for path in self.path.glob(_DAILY_FILES) if path.stem <= today)
        for path in paths[-3:]:  # Near midnight two files are being written, and the newest may hold no span yet.
            with suppress(PermissionError, ValueError), path.open("r+b") as file:
                cut_torn_line(file.fileno())
                with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as text:
                    at = max(text.rfind(b'{"type": "%s"' % kind) for kind in (b"start", b"span", b"gap"))
                    last = parse_record(text[at : text.find(b"\n", at)].decode())
                    ends.append(last.end_utc if isinstance(last, StretchRecord) else last.utc)
        return max(filter(None, ends), default=None)

    def delete_before(self, date: str) -> None:
        for path in self.path.glob(_DAILY_FILES):
            if path.stem < date:
                path.unlink(missing_ok=True)

    def read_state(self) -> Any:
        with suppress(FileNotFoundError, ValueError):
            return json.loads((self.path / STATE_FILE).read_bytes())
        return {}

    def write_state(self, state: object) -> None:
        self.claim()
        # Records must not wait behind a sync. A power cut costs only counts, since the outbox holds the trips too.
        with replacing(self.path / STATE_FILE, synced=False) as partial:
            partial.write_text(json.dumps(state))


def _inode(path: Path) -> int | None:
    with suppress(FileNotFoundError):
        return path.stat().st_ino
    return None


def cut_torn_line(file: int) -> int:
    """Remove a last line that lacks its end from an open file, and return the size that is left."""
    size = os.fstat(file).st_size
    if size and os.pread(file, 1, size - 1) != b"\n":
        with mmap.mmap(file, 0, access=mmap.ACCESS_READ) as text:
            size = text.rfind(b"\n") + 1
        os.ftruncate(file, size)
    return size
