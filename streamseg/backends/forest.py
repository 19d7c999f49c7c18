"""A random forest as arrays, walked one level at a time for all rows and trees together."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamseg.features.stage import Arrays
from streamseg.grid import Floats

MAX_DEPTH = 64


class Forest:
    def __init__(
        self, roots: NDArray[Any], columns: NDArray[Any], thresholds: Floats, lefts: NDArray[Any], votes: NDArray[Any]
    ) -> None:
        """A row goes from a node to `lefts[node]`, or to the node after that if its column exceeds the threshold.

        A leaf is its own left child and has an infinite threshold. `votes[leaf]` is in proportion to its classes.
        """
        self._arrays = {"roots": roots, "columns": columns, "thresholds": thresholds, "lefts": lefts, "votes": votes}
        self._roots, self._columns, self._lefts = roots.astype(np.intp), columns.astype(np.intp), lefts.astype(np.intp)
        self._thresholds, self._votes = thresholds, votes.astype(np.float32)
        self._depth, level = 0, self._roots
        while len(inner := level[self._lefts[level] != level]):
            self._depth += 1
            level = np.concatenate((self._lefts[inner], self._lefts[inner] + 1))
            if self._depth > MAX_DEPTH or len(level) > len(lefts):
                raise ValueError("its forest is not made of trees")

    def probabilities(self, rows: Floats) -> Floats:
        """`(rows, width)` to the trees' mean vote, `(rows, classes)`."""
        values, starts = rows.ravel(), np.arange(len(rows)) * rows.shape[1]
        nodes = self._roots[:, None].repeat(len(rows), axis=1)
        for _ in range(self._depth):
            places = self._columns.take(nodes)
            places += starts
            right = values.take(places) > self._thresholds.take(nodes)
            nodes = self._lefts.take(nodes)
            nodes += right
        votes = self._votes.take(nodes, axis=0).sum(axis=0)
        return np.asarray(votes / votes.sum(axis=1, keepdims=True), np.float32)

    def arrays(self) -> Arrays:
        return self._arrays
