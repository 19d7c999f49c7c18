"""Stems decoded into one array, and drawn from it at random."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from streamseg.audio.file import read_samples
from streamseg.errors import InputError
from streamseg.grid import Floats
from streamseg.training.parallel import run_jobs
from streamseg.training.stems import NEEDED_KINDS, Stem

CELL_SAMPLES = 320
CLEAN_SPEECH_DB = 27
"""Speech whose own background is nearer than this cannot stand for plain speech."""
GROUP_WEIGHT_POWER = 0.6
"""A group is drawn by its length to this power, so that variety counts for more than hours."""

_QUIET_DB = {"speech": 28, "words": 25, "rap": 40, "singing": 30, "music": 30, "instrument": 35, "noise": 35}
_LONGEST_PAUSE_CELLS = {"speech": 35, "words": 20, "rap": 75, "singing": 60, "music": 40, "instrument": 40, "noise": 45}


@dataclass(frozen=True)
class Shelf:
    """The stems of one sort, as `(start, stop)` in the library's array, by group."""

    groups: list[NDArray[np.int64]]
    cumulative_weights: NDArray[np.float64]


class Library:
    """Shelves: each kind of stem, and `clean speech` and `songs` apart."""

    def __init__(self, stems: Sequence[Stem]) -> None:
        pieces: list[NDArray[np.int16]] = []
        places: dict[str, dict[str, list[tuple[int, int]]]] = defaultdict(lambda: defaultdict(list))
        size = 0
        loaded = run_jobs("Reading stems", _load, [(stem,) for stem in stems])
        for stem, (samples, clean) in zip(stems, loaded, strict=True):
            if len(samples) < 4 * CELL_SAMPLES:
                continue
            shelves = ["songs" if stem.kind == "music" and stem.sung else stem.kind]
            for shelf in shelves + ["clean speech"] * (clean and stem.kind == "speech"):
                places[shelf][stem.group].append((size, size + len(samples)))
            pieces.append(samples)
            size += len(samples)
        places.setdefault("clean speech", places["speech"])
        places.setdefault("music", places["songs"])
        for kind in NEEDED_KINDS:
            if not places[kind]:
                raise InputError(f"the {kind} stems hold no sound")
        self._samples = np.concatenate(pieces)
        self._shelves = {name: _shelve(list(groups.values())) for name, groups in places.items() if groups}

    def has(self, shelf: str) -> bool:
        return shelf in self._shelves

    def group(self, shelf: str, rng: np.random.Generator) -> NDArray[np.int64]:
        """One speaker, artist or recording, to hand to `excerpt`."""
        weights = self._shelves[shelf].cumulative_weights
        return self._shelves[shelf].groups[int(np.searchsorted(weights, rng.random() * weights[-1]))]

    def excerpt(self, group: NDArray[np.int64], rng: np.random.Generator, at_most: int | None = None) -> Floats:
        """One of the group's stems: whole, or `at_most` samples from anywhere in it."""
        start, stop = group[rng.integers(len(group))]
        if at_most is not None and stop - start > at_most:
            start = rng.integers(start, stop - at_most)
            stop = start + at_most
        return np.asarray(self._samples[start:stop] * np.float32(1 / 32768), np.float32)


def _shelve(groups: list[list[tuple[int, int]]]) -> Shelf:
    arrays = [np.array(group) for group in groups]
    return Shelf(arrays, np.cumsum([np.diff(group).sum() ** GROUP_WEIGHT_POWER for group in arrays]))


def _load(stem: Stem) -> tuple[NDArray[np.int16], bool]:
    samples = read_samples(stem.path)
    if len(samples) < CELL_SAMPLES or not samples.any():
        return np.zeros(0, np.int16), False
    samples, clean = (samples, True) if stem.kind == "rir" else trim(samples, stem.kind)
    return (samples * (32000 / np.abs(samples).max(initial=1e-9))).astype(np.int16), clean


def trim(samples: Floats, kind: str) -> tuple[Floats, bool]:
    """Cut quiet ends and shorten long pauses, so that a label holds throughout. Also: is the background faint?"""
    cells = samples[: len(samples) - len(samples) % CELL_SAMPLES].reshape(-1, CELL_SAMPLES)
    level_db = 10 * np.log10(cells.var(axis=1) + 1e-12)
    loud_db = np.quantile(level_db, 0.97)
    sounding = level_db > loud_db - _QUIET_DB[kind]
    first, last = np.flatnonzero(sounding)[[0, -1]]
    keep = maximum_filter1d(sounding, _LONGEST_PAUSE_CELLS[kind])
    keep[: max(0, first - 4)] = keep[last + 9 :] = False
    floor_db = np.quantile(level_db[keep], 0.05)
    mean_db = 10 * np.log10(np.mean(10 ** (level_db[keep] / 10)))
    return cells[keep].ravel(), bool(mean_db - floor_db > CLEAN_SPEECH_DB)
