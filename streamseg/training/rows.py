"""Labelled feature rows: what a back end is fitted on."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from streamseg.grid import Floats, Ints


@dataclass(frozen=True)
class Rows:
    vectors: Floats
    classes: Ints
    recordings: Ints
    """Neighbouring rows overlap, so every split must keep the rows of one recording together."""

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
