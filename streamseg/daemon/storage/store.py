"""Takes records from the audio loop and puts them on disk, without ever making the loop wait.

One thread writes, and another does what is slow: syncing and deleting. While a folder cannot be written its records
wait in memory. Those that do not fit there are dropped, and their time is written as a gap.
"""

import errno
import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from streamseg.daemon.storage.folder import Folder
from streamseg.errors import StreamsegError
from streamseg.timeline.records import AlarmRecord, GapRecord, Record, StartRecord, StretchRecord, to_line
from streamseg.timeline.utc import DAY_S, format_utc
from streamseg.timeline.writer import cut_at_midnight

NOT_STORED = "not_stored"
MAX_WAITING_BYTES = 64 << 20
"""Shared evenly by the sources."""
BATCH_LINES = 256
RETRY_S = 1.0
SYNC_EVERY_S = 5.0
EXPIRE_EVERY_S = 3600.0
_NOTHING_TO_SYNC = (errno.ENOENT, errno.EINVAL, errno.ENOTSUP)
"""The file was moved away, or its file system has no such call."""

log = logging.getLogger(__name__)


class _Line(NamedTuple):
    date: str
    text: bytes
    header: bytes
    """The `start` record of the line's run."""


class StoredTimeline:
    """One source's records on their way to its folder. The audio loop calls `add`, and the writer `write`."""

    def __init__(self, path: Path) -> None:
        self.folder = Folder(path)
        self.state: Any = {}
        """What `Store.save_state` was last given, in this process or the one before."""
        self.end_utc: float | None = None
        """Where the spans and gaps so far end."""
        try:
            self.folder.claim()
            self.end_utc, self.state = self.folder.recover(), self.folder.read_state()
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):  # A full disk must not stop the alarms.
                self.folder.release()
                raise
        self._written_state = self.state
        self._lines: deque[_Line] = deque()
        self._added_bytes = self._written_bytes = 0
        self._header = b""
        self._opened_dates: set[str] = set()
        self._end_s = 0.0
        self._dropped = False

    @property
    def waiting_bytes(self) -> int:
        return self._added_bytes - self._written_bytes

    def add(self, record: Record, limit_bytes: int) -> None:
        if isinstance(record, StartRecord):
            self._header, self._opened_dates = to_line(record).encode(), set()
            self._end_s, self.end_utc, self._dropped = 0.0, record.start_utc, False
        elif self.waiting_bytes > limit_bytes * (2 if isinstance(record, AlarmRecord) else 1):
            self._dropped = True
            return
        elif self._dropped and isinstance(record, StretchRecord):
            self._dropped = False
            self._fill_up_to(record)
        self._queue(record)

    def write(self, first: Callable[[], None]) -> set[Path]:
        """Call `first`, write what was waiting before that, and return the daily files that grew."""
        files, state, count = set(), self.state, len(self._lines)
        first()
        while count:
            oldest = [self._lines[index] for index in range(min(count, BATCH_LINES))]
            date, _, header = oldest[0]
            batch = [line.text for line in next(groupby(oldest, attrgetter("date")))[1]]
            self.folder.append(date, text := b"".join(batch), header)
            for _ in batch:
                self._lines.popleft()
            count -= len(batch)
            self._written_bytes += len(text)
            files.add(self.folder.file(date))
        if state != self._written_state:
            self.folder.write_state(state)
            self._written_state = state
        return files

    def _fill_up_to(self, record: StretchRecord) -> None:
        if self._end_s < record.start and self.end_utc is not None and record.start_utc is not None:
            start_utc = min(self.end_utc, record.start_utc)  # The clock may have stepped back.
            gap = GapRecord(record.source, self._end_s, record.start, NOT_STORED, start_utc, record.start_utc)
            for part in cut_at_midnight(gap):
                self._queue(part)

    def _queue(self, record: Record) -> None:
        date = format_utc(record.utc or 0.0)[:10]
        text = to_line(record).encode()
        if date not in self._opened_dates and text != self._header:
            text = self._header + text
        self._opened_dates.add(date)
        if isinstance(record, StretchRecord):
            self._end_s, self.end_utc = record.end, record.end_utc
        self._added_bytes += len(text)
        self._lines.append(_Line(date, text, self._header))


class Store:
    """Keeps the daemon's timelines on disk: it locks each source's folder, appends, syncs, and deletes old days."""

    def __init__(self, before_write: Callable[[], None] = lambda: None) -> None:
        """`before_write` saves what must be on disk before any record or state that was added after it."""
        self._before_write = before_write
        self._write_problem: str | None = None
        self._sync_failures: dict[Path, str] = {}
        self._timelines: dict[Path, StoredTimeline] = {}
        self._wanted: set[Path] = set()
        self._membership = threading.Lock()
        self._failing: dict[StoredTimeline, str] = {}
        self._retention_days: int | None = None
        self._expire_at = 0.0
        self._changed: SimpleQueue[StoredTimeline | None] = SimpleQueue()
        self._unsynced: SimpleQueue[set[Path]] = SimpleQueue()
        self._closing = threading.Event()
        self._writer = threading.Thread(target=self._write, name="store", daemon=True)
        self._keeper = threading.Thread(target=self._keep_house, name="housekeeping", daemon=True)
        self._writer.start()
        self._keeper.start()

    @property
    def problems(self) -> list[str]:
        """Why records are not safe on disk just now."""
        threads = {"writes timelines": self._writer, "syncs and deletes timelines": self._keeper}
        dead = [f"the thread that {job} has died; restart the daemon" for job, t in threads.items() if not t.is_alive()]
        return [*filter(None, (self._write_problem, next(iter(self._sync_failures.values()), None))), *dead]

    def open(self, path: Path) -> StoredTimeline:
        """Lock and mend a folder, unless we hold it already. This waits for the disk."""
        with self._membership:
            self._wanted = self._wanted | {path}
            if path in self._timelines:
                return self._timelines[path]
        timeline = StoredTimeline(path)
        with self._membership:
            self._timelines = self._timelines | {path: timeline}
        return timeline

    def keep(self, paths: set[Path], retention_days: int | None) -> None:
        """Give up every other folder, once its records are written."""
        with self._membership:
            self._wanted = paths
        self._retention_days, self._expire_at = retention_days, 0.0
        self._changed.put(None)

    def add(self, timeline: StoredTimeline, records: Iterable[Record]) -> None:
        for record in records:
            timeline.add(record, MAX_WAITING_BYTES // len(self._timelines))
        self._changed.put(timeline)

    def save_state(self, timeline: StoredTimeline, state: object) -> None:
        if state != timeline.state:
            timeline.state = state
            self._changed.put(timeline)

    def close(self, deadline: float) -> bool:
        """Write and sync until `deadline` on the monotonic clock, and tell whether every record was written."""
        self._closing.set()
        self._changed.put(None)
        for thread in (self._writer, self._keeper):
            thread.join(max(0.0, deadline - time.monotonic()))
        return not (self._sync_failures or any(timeline.waiting_bytes for timeline in self._timelines.values()))

    def _write(self) -> None:
        review_at = 0.0
        while True:
            try:
                changed = self._changed.get(timeout=RETRY_S)
            except Empty:
                changed = None
            if changed and changed not in self._failing:
                self._write_one(changed)
            if not changed or time.monotonic() > review_at:
                closing = self._closing.is_set()
                self._review(closing)
                review_at = time.monotonic() + RETRY_S
                if closing:
                    return

    def _write_one(self, timeline: StoredTimeline) -> None:
        try:
            self._unsynced.put(timeline.write(self._before_write))
        except (OSError, StreamsegError) as error:
            cause = f"{timeline.folder.path}: {error.strerror}" if isinstance(error, OSError) else str(error)
            self._failing[timeline] = cause
        else:
            self._failing.pop(timeline, None)

    def _review(self, closing: bool) -> None:
        """Try the failed folders again, let go of those that are not wanted, and report what changed."""
        for path, timeline in self._timelines.items():
            if closing or path not in self._wanted or timeline in self._failing:
                self._write_one(timeline)
                with self._membership:
                    if (closing or path not in self._wanted) and timeline not in self._failing:
                        timeline.folder.release()
                        self._timelines = {key: kept for key, kept in self._timelines.items() if key != path}
        problem = next((f"cannot write timelines: {cause}" for cause in self._failing.values()), None)
        if problem and not self._write_problem:
            log.error("%s; records wait in memory", problem, extra={"event": "write_failed"})
        elif self._write_problem and not problem:
            log.info("timelines are being written again", extra={"event": "write_resumed"})
        self._write_problem = problem

    def _keep_house(self) -> None:
        while not self._closing.wait(SYNC_EVERY_S):
            self._sync()
            if self._retention_days and time.monotonic() >= self._expire_at:
                self._expire_at = time.monotonic() + EXPIRE_EVERY_S
                self._expire(format_utc(time.time() - self._retention_days * DAY_S)[:10])
        self._writer.join()
        self._sync()

    def _sync(self) -> None:
        failures = {}
        grown = {path for _ in range(self._unsynced.qsize()) for path in self._unsynced.get()}
        for path in grown | self._sync_failures.keys():
            try:
                with path.open("rb") as file:
                    os.fsync(file)
            except OSError as error:
                if error.errno not in _NOTHING_TO_SYNC:
                    failures[path] = f"cannot sync timelines: {path}: {error.strerror}"
        if new := [problem for path, problem in failures.items() if path not in self._sync_failures]:
            log.error("%s; its latest records may be lost", new[0], extra={"event": "sync_failed", "files": len(new)})
        self._sync_failures = failures

    def _expire(self, first_kept_date: str) -> None:
        for timeline in self._timelines.values():
            try:
                timeline.folder.delete_before(first_kept_date)
            except OSError as error:
                log.warning("cannot delete %s: %s", error.filename, error.strerror, extra={"event": "delete_failed"})
