"""Viterbi with a switching penalty and a fixed lag, which keeps labels from flickering.

A hop takes the class of the best path through it, given all earlier hops and `lag_hops` later ones. Those paths
change as hops arrive, so the previous label stays until it is clearly beaten. Nothing here loops over hops.
"""

import numpy as np
from numpy.typing import NDArray

from streamseg.features.stage import Shapes, State, with_history
from streamseg.grid import Bools, Floats, Ints

Scores = NDArray[np.float64]
"""Log probabilities, `(classes, streams, hops)`: numpy is fastest when it reduces over the first axis."""

HOLD_SHARE = 0.125
"""The lead that a new label needs over the current one, as a share of the penalty. More makes changes late."""


class Decoder:
    def __init__(self, classes: int, penalty: float, lag_hops: int) -> None:
        self.penalty, self.lag_hops = penalty, lag_hops
        self.state_shapes: Shapes = {"scores": (lag_hops, classes), "paths": (classes,), "label": ()}
        self._classes = np.arange(classes)

    def __call__(self, log_probabilities: Floats, first: Bools, state: State) -> Ints:
        """Finite scores `(streams, hops, classes)` to classes `(streams, hops)`, late by `lag_hops`.

        Where `first` `(streams, hops)`, on the output's clock, is true, no earlier label is held.
        """
        hops = log_probabilities.shape[1]
        scores = np.array(with_history(log_probabilities, state, "scores").transpose(2, 0, 1), np.float64, order="C")
        totals = self._best_past(scores[..., :hops], state) + self._best_future(scores, hops)
        beaten = totals < totals.max(axis=0) - np.where(first, 0, HOLD_SHARE * self.penalty)
        successors = np.where(beaten, totals.argmax(axis=0), self._classes[:, None, None])
        labels = _follow(successors, state["label"].astype(np.intp))
        state["label"] = labels[:, -1].astype(np.float32)
        return labels

    def _best_past(self, scores: Scores, state: State) -> Scores:
        """The score of the best path that ends in each class at each hop.

        Each round allows one more switch, so it takes as many rounds as the best path has switches.
        """
        sums = scores.cumsum(axis=-1)
        entry_cost = sums - scores + self.penalty
        stayed = state["paths"].T[..., None]  # The best is 0, and none is more than one penalty behind.
        paths: Scores = sums + stayed
        best_before = np.zeros(scores.shape[1:])
        while scores.shape[-1] > 1:
            best_before[:, 1:] = paths[..., :-1].max(axis=0)
            better = sums + np.maximum(stayed, np.maximum.accumulate(best_before - entry_cost, axis=-1))
            if not (better > paths + 1e-6).any():
                break
            paths = better
        state["paths"] = np.maximum(paths[..., -1] - paths[..., -1].max(axis=0), -self.penalty).T.astype(np.float32)
        return paths

    def _best_future(self, scores: Scores, hops: int) -> Scores:
        """The score of the best way on from each class at each hop, over the next `lag_hops`."""
        future = np.zeros((*scores.shape[:2], hops))
        for ahead in range(self.lag_hops, 0, -1):
            future += scores[..., ahead : ahead + hops]
            np.maximum(future, np.maximum.reduce(future) - self.penalty, out=future)
        return future


def _follow(successors: Ints, start: Ints) -> Ints:
    """Walk `successors[previous label, stream, hop]` from `start`, by composing ever longer runs of hops."""
    _, streams, hops = successors.shape
    cells = np.arange(streams * hops).reshape(streams, hops)
    reach = 1
    while reach < hops:
        successors[..., reach:] = successors.take(successors[..., :-reach] * cells.size + cells[:, reach:])
        reach *= 2
    return successors[start, np.arange(streams)]
