"""Labelled feature rows: what a back end is fitted on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamseg.features.smoother import smooth_clips
from streamseg.grid import Bools, Floats, Ints
from streamseg.timeline.labels import UNLABELLED


@dataclass(frozen=True)
class Recording:
    """One continuous piece of labelled audio, hop by hop."""

    vectors: Floats
    """`(hops, width)`, not yet smoothed."""
    audible: Bools
    classes: Ints
    """`UNLABELLED` where there is no label, and in silence."""
    group: int
    """Recordings that share a group stay on one side of every split."""


@dataclass(frozen=True)
class Rows:
    vectors: Floats
    classes: Ints
    recordings: Ints
    """Neighbouring rows overlap, so every split must keep the rows of one recording together."""

    @classmethod
    def from_recordings(cls, recordings: Sequence[Recording], encode: Callable[[Floats], Floats] = np.asarray) -> Self:
        """The labelled hops, encoded and smoothed as the engine would."""
        vectors = [smooth_clips(encode(one.vectors)[None], one.audible[None])[0] for one in recordings]
        groups = np.repeat([one.group for one in recordings], [len(one.classes) for one in recordings])
        rows = cls(np.concatenate(vectors), np.concatenate([one.classes for one in recordings]), groups)
        return rows[rows.classes != UNLABELLED]

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, which: NDArray[Any]) -> Self:
        return type(self)(self.vectors[which], self.classes[which], self.recordings[which])

    def sample(self, per_class: int, rng: np.random.Generator) -> Self:
        """At most `per_class` rows of each class, in random order."""
        picks = [rng.permutation(np.flatnonzero(self.classes == c))[:per_class] for c in np.unique(self.classes)]
        return self[rng.permutation(np.concatenate(picks))]

    def split(self, share: float, rng: np.random.Generator) -> tuple[Self, Self]:
        """About `share` of the recordings, and the rest. Recordings are dealt out by their commonest class."""
        recordings, places = np.unique(self.recordings, return_inverse=True)
        counts = np.zeros((len(recordings), self.classes.max() + 1), np.intp)
        np.add.at(counts, (places, self.classes), 1)
        order = np.lexsort((rng.random(len(recordings)), counts.argmax(axis=1)))
        first = np.zeros(len(recordings), bool)
        first[order] = np.diff(np.floor(np.arange(len(order) + 1) * share + 0.5)) > 0
        return self[first[places]], self[~first[places]]
