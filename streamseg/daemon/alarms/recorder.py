"""Keeps a source's recent audio in memory, and cuts clips from it. Times are seconds from the start of the run.

A fault may have begun long before its alarm trips. So the audio around a moment that may yet be asked for is held on
to when the rest of that time is forgotten. Clips share their chunks with the recent audio, and nothing is copied.
"""

import logging
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path

from streamseg.daemon.storage.clips import CLIP_SIDE_S, Chunk, Clip, compress
from streamseg.grid import SAMPLE_RATE, Floats

RECENT_BYTES = 46 * SAMPLE_RATE
"""At one byte a sample. Enough for an alarm that trips after 30 s, and for the latest that a check finds a fault."""
TRIM_BYTES = 4 * SAMPLE_RATE
MAX_BYTES = 1_750_000
"""Of samples, after a trim. With `TRIM_BYTES` and Python's own objects that stays under 2 MB."""
_SIDE_SAMPLES = CLIP_SIDE_S * SAMPLE_RATE

log = logging.getLogger(__name__)


class ClipRecorder:
    def __init__(self, folder: Path, save: Callable[[Clip], None]) -> None:
        self._folder, self._save = folder, save
        self._recent: deque[Chunk] = deque()
        self._recent_bytes = 0
        self._requested: dict[str, float] = {}
        self._held: dict[str, Clip] = {}
        self._saving: list[Clip] = []

    def add(self, samples: Floats, end_s: float) -> None:
        self._recent.append(Chunk(round(end_s * SAMPLE_RATE) - len(samples), compress(samples)))
        self._recent_bytes += len(samples)

    def request(self, name: str, moment_s: float) -> None:
        self._requested[name] = moment_s

    def save_up_to(self, now_s: float, *, ended: bool) -> None:
        """Save each requested clip whose time is over. One that would hold no audio at all is left out."""
        for name, moment_s in list(self._requested.items()):
            if ended or moment_s + CLIP_SIDE_S <= now_s:
                del self._requested[name]
                if (clip := self._held.pop(name, None) or self._cut(name, moment_s, now_s)).chunks:
                    self._saving = [*(each for each in self._saving if each.chunks), clip]
                    self._save(clip)

    def trim(self, possible: Iterable[tuple[str, float]]) -> None:
        """Forget the oldest audio, except around the `possible` clips' moments."""
        if self._recent_bytes < RECENT_BYTES + TRIM_BYTES:
            return
        moments = dict(possible)
        self._held = {name: clip for name, clip in self._held.items() if name in moments}
        whole = list(self._recent)
        while self._recent_bytes - len(self._recent[0].samples) >= RECENT_BYTES:
            self._recent_bytes -= len(self._recent.popleft().samples)
        for name, moment_s in moments.items():
            if name not in self._held and (moment_s - CLIP_SIDE_S) * SAMPLE_RATE < self._recent[0].start_sample:
                self._held[name] = self._cut(name, moment_s, chunks=whole)
        self._keep_within_memory()

    def _cut(self, name: str, moment_s: float, now_s: float | None = None, chunks: Iterable[Chunk] = ()) -> Clip:
        first = round(moment_s * SAMPLE_RATE) - _SIDE_SAMPLES
        end = first + 2 * _SIDE_SAMPLES
        inside = [each for each in chunks or self._recent if first - len(each.samples) < each.start_sample < end]
        return Clip(self._folder / name, first, min(end, round(now_s * SAMPLE_RATE)) if now_s else end, inside)

    def _keep_within_memory(self) -> None:
        """Give up the oldest clips, first those that nobody has asked for."""
        clips = [clip for clip in (*self._held.values(), *self._saving) if clip.chunks]
        while clips and self._bytes_with(clips) > MAX_BYTES:
            (clip := clips.pop(0)).chunks = []
            if clip in self._saving:
                log.warning("%s: the disk is too slow for this clip", clip.path, extra={"event": "clip_failed"})

    def _bytes_with(self, clips: list[Clip]) -> int:
        oldest = self._recent[0].start_sample
        older = {each.start_sample: len(each.samples) for clip in clips for each in clip.chunks}
        return self._recent_bytes + sum(size for start, size in older.items() if start < oldest)
