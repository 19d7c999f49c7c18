"""The audio around faults, as MP3 files in each source's `clips` folder.

Clips give way to timelines: the oldest are deleted as soon as the disk runs short, before a record could fail.
"""

import io
import logging
import shutil
import threading
import time
from bisect import insort
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import NamedTuple

import av
import numpy as np

from streamseg.daemon.config import OutputConfig
from streamseg.files import replacing
from streamseg.grid import SAMPLE_RATE, Floats
from streamseg.timeline.utc import DAY_S, format_utc

CLIP_SIDE_S = 15
BIT_RATE = 40_000
RESERVE_BYTES = 200_000_000
"""Clips leave this much of the disk free, or `RESERVE_SHARE` of a small one."""
RESERVE_SHARE = 0.05
TIDY_EVERY_S = 2.0
_CLIP_FILES = "clips/[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]T*Z-*.mp3"

# Audio waits in memory as 8-bit mu-law. The upper half of a float's bits decides its code, so one look-up converts it.
_LEVELS = (np.sinh(np.linspace(-1, 1, 255) * 6) / np.sinh(6)).astype(np.float32)
_UPPER_HALVES = (np.arange(1 << 16, dtype=np.uint32) << 16 | 1 << 15).view(np.float32)
_CODES = np.searchsorted((_LEVELS[1:] + _LEVELS[:-1]) / 2, _UPPER_HALVES).astype(np.uint8)

log = logging.getLogger(__name__)


def compress(samples: Floats) -> bytes:
    return _CODES.take(samples.view(np.uint32) >> 16).tobytes()


class Chunk(NamedTuple):
    start_sample: int
    samples: bytes
    """From `compress`."""


@dataclass(eq=False)
class Clip:
    """A stretch of a run. What its chunks do not cover is silence."""

    path: Path
    start_sample: int
    end_sample: int
    chunks: list[Chunk]
    """Emptied to free the memory, once the clip is written or given up."""


class _File(NamedTuple):
    name: str
    path: Path
    size: int


class ClipStore:
    """Encodes, writes and deletes clips on a thread of its own, so that neither the loop nor a record waits."""

    def __init__(self) -> None:
        self._tasks: SimpleQueue[Clip | tuple[Collection[Path], OutputConfig] | None] = SimpleQueue()
        self._output = OutputConfig()
        self._files: list[_File] = []
        """The oldest first."""
        self._bytes = 0
        self._thread = threading.Thread(target=self._run, name="clips", daemon=True)
        self._thread.start()

    @property
    def problems(self) -> list[str]:
        return [] if self._thread.is_alive() else ["the thread that writes clips has died; restart the daemon"]

    def keep(self, folders: Collection[Path], output: OutputConfig) -> None:
        """Look after the clips of these sources' folders, also those of earlier runs."""
        self._tasks.put((folders, output))

    def save(self, clip: Clip) -> None:
        self._tasks.put(clip)

    def close(self, deadline: float) -> None:
        self._tasks.put(None)
        self._thread.join(max(0.0, deadline - time.monotonic()))

    def _run(self) -> None:
        while True:
            with suppress(Empty):
                task = self._tasks.get(timeout=TIDY_EVERY_S)
                if task is None:
                    return
                if isinstance(task, Clip):
                    self._write(task)
                else:
                    self._take_stock(*task)
            self._make_room(0)

    def _take_stock(self, folders: Collection[Path], output: OutputConfig) -> None:
        files = []
        for folder in folders:
            with suppress(OSError):
                for partial in folder.glob("clips/.*.partial"):  # Left by a kill.
                    partial.unlink()
            for path in folder.glob(_CLIP_FILES):
                with suppress(OSError):
                    files.append(_File(path.name, path, path.stat().st_size))
        self._output, self._files, self._bytes = output, sorted(files), sum(file.size for file in files)

    def _write(self, clip: Clip) -> None:
        chunks, clip.chunks = clip.chunks, []
        if not chunks:
            return
        content, cause = _encode(clip, chunks), "the disk is nearly full"
        try:
            if self._make_room(len(content)):
                with replacing(clip.path) as partial:
                    partial.write_bytes(content)
                insort(self._files, _File(clip.path.name, clip.path, len(content)))
                self._bytes += len(content)
                return
        except OSError as error:
            cause = str(error.strerror)
        log.warning("%s is not kept: %s", clip.path, cause, extra={"event": "clip_failed"})

    def _make_room(self, size: int) -> bool:
        """Delete what has expired, and the oldest clips until one of this size fits. Return whether it does."""
        days = self._output.retention_days
        first_kept_date = format_utc(time.time() - days * DAY_S)[:10] if days else ""
        if not (size or self._files):
            return True
        excess = max(self._bytes + size - self._output.clips_max_mb * 1e6, size - self._spare_bytes())
        while self._files and (excess > 0 or self._files[0].name < first_kept_date):
            file = self._files.pop(0)
            self._bytes, excess = self._bytes - file.size, excess - file.size
            try:
                file.path.unlink(missing_ok=True)
            except OSError as error:
                log.warning("cannot delete %s: %s", file.path, error.strerror, extra={"event": "delete_failed"})
        return excess <= 0

    def _spare_bytes(self) -> float:
        try:
            disk = shutil.disk_usage(self._output.directory)
        except OSError:
            return np.inf
        return disk.free - min(RESERVE_BYTES, RESERVE_SHARE * disk.total)


def _encode(clip: Clip, chunks: list[Chunk]) -> bytes:
    samples = np.zeros(clip.end_sample - clip.start_sample, np.float32)
    for start_sample, codes in chunks:
        at = start_sample - clip.start_sample
        part = np.frombuffer(codes, np.uint8)[max(0, -at) : max(0, len(samples) - at)]
        samples[max(0, at) :][: len(part)] = _LEVELS[part]
    frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
    frame.sample_rate, frame.pts = SAMPLE_RATE, 0
    with av.open(content := io.BytesIO(), "w", "mp3") as container:
        stream = container.add_stream("mp3", SAMPLE_RATE, {"compression_level": "7"}, layout="mono", bit_rate=BIT_RATE)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return content.getvalue()
