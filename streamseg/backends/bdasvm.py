"""Vavrek and Juhar's BDASVM: four decisions, each taken by a module of four SVMs, and a table that joins them."""

import numpy as np

from streamseg.backends.svm import SvmBank
from streamseg.features.stage import Arrays
from streamseg.grid import Floats, Ints

# One row for each of `labels.CLASSES`; 0 means that the decision does not concern the class.
DECISION_TABLE = np.array(
    [
        # D1 speech, D2 pure speech, D3 noise (not music), D4 speech with noise (not with music)
        [+1, +1, 0, 0],
        [+1, -1, 0, -1],
        [+1, -1, 0, +1],
        [-1, 0, -1, 0],
        [-1, 0, +1, 0],
    ]
)
DECISIONS = DECISION_TABLE.shape[1]
ROUTER, CONFIRMS_PLUS, CONFIRMS_MINUS, ARBITER = range(4)
SVMS_PER_DECISION = 4

_DECISIONS = np.arange(DECISIONS)


def route(margins: Floats) -> tuple[Ints, Floats]:
    """From `(..., SVMS_PER_DECISION)` margins: which SVM of the module decides, and its margin."""
    plus = margins[..., ROUTER] > 0
    second = np.where(plus, margins[..., CONFIRMS_PLUS], margins[..., CONFIRMS_MINUS])
    agrees = (second > 0) == plus
    return np.where(agrees, CONFIRMS_MINUS - plus, ARBITER), np.where(agrees, second, margins[..., ARBITER])


class Bdasvm:
    kind = "bdasvm"

    def __init__(
        self, low: Floats, extent: Floats, pool: Floats, weights: Floats, biases: Floats, gammas: Floats, platt: Floats
    ) -> None:
        """`low` and `extent` scale rows to 0..1. `platt[decision, svm]` turns a margin to log odds: slope, offset."""
        self.low, self.extent, self.platt = low, extent, platt
        self.bank = SvmBank(pool, weights, biases, gammas)
        self.code_width = len(low)

    def encode(self, vectors: Floats) -> Floats:
        return vectors

    def margins(self, rows: Floats) -> Floats:
        """`(rows, DECISIONS, SVMS_PER_DECISION)`."""
        return self.bank.margins(scale(rows, self.low, self.extent)).reshape(len(rows), DECISIONS, SVMS_PER_DECISION)

    def probabilities(self, codes: Floats) -> Floats:
        decider, margin = route(self.margins(codes))
        line = self.platt[_DECISIONS, decider]
        lean = np.tanh((line[..., 0] * margin + line[..., 1]) / 2)  # P(+1) - P(-1)
        factors = np.where(DECISION_TABLE == 0, 1, (1 + DECISION_TABLE * lean[:, None]) / 2)
        return np.asarray(factors.prod(axis=-1), np.float32)

    def arrays(self) -> Arrays:
        bank = self.bank
        svms = {"pool": bank.pool, "weights": bank.weights, "biases": bank.biases, "gammas": bank.gammas}
        return {"low": self.low, "extent": self.extent, **svms, "platt": self.platt}


def scale(rows: Floats, low: Floats, extent: Floats) -> Floats:
    """Scale to 0..1. Clipping keeps a row that is more extreme than any in training within the kernels' reach."""
    return np.asarray(np.minimum(np.maximum((rows - low) / extent, 0), 1), np.float32)
