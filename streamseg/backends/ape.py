"""Singh, Thakur and Rajan's APE: codes on a dictionary of archetypes and prototypes, and a forest on their average."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamseg.backends.forest import Forest
from streamseg.backends.simplex import SimplexCoder
from streamseg.features.stage import Arrays
from streamseg.grid import Floats


class Dictionary:
    """All classes' atoms. They lie in the space of `frame @ whitening`, and `owners` holds the class of each."""

    def __init__(self, whitening: Floats, atoms: Floats, owners: NDArray[Any], locality: NDArray[Any]) -> None:
        self.whitening, self.atoms, self.owners, self.locality = whitening, atoms, owners, locality
        self._coder = SimplexCoder(atoms, float(locality))
        self._membership = (owners[:, None] == np.unique(owners)).astype(np.float32)

    def encode(self, vectors: Floats) -> Floats:
        """One code for each vector. A vector may hold several frames end to end, whose codes are averaged."""
        codes = self._coder(vectors.reshape(-1, len(self.whitening)) @ self.whitening)
        frames = vectors.shape[1] // len(self.whitening)
        return codes if frames == 1 else codes.reshape(len(vectors), frames, len(self.atoms)).mean(axis=1)

    def with_class_totals(self, codes: Floats) -> Floats:
        """Add the weight on each class's atoms, since a tree needs very many splits to sum sparse columns itself."""
        return np.hstack((codes, codes @ self._membership))

    def arrays(self) -> Arrays:
        return {"whitening": self.whitening, "atoms": self.atoms, "owners": self.owners, "locality": self.locality}


class Ape:
    kind = "ape"

    def __init__(
        self, whitening: Floats, atoms: Floats, owners: NDArray[Any], locality: NDArray[Any], **forest: NDArray[Any]
    ) -> None:
        self.dictionary = Dictionary(whitening, atoms, owners, locality)
        self.forest = Forest(**forest)
        self.code_width = len(atoms)

    def encode(self, vectors: Floats) -> Floats:
        return self.dictionary.encode(vectors)

    def probabilities(self, codes: Floats) -> Floats:
        return self.forest.probabilities(self.dictionary.with_class_totals(codes))

    def arrays(self) -> Arrays:
        return self.dictionary.arrays() | self.forest.arrays()
