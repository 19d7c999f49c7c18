"""Fits the 16 SVMs of a BDASVM, and turns their margins into probabilities."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from streamseg.backends.bdasvm import (
    DECISION_TABLE,
    DECISIONS,
    ROUTER,
    SVMS_PER_DECISION,
    Bdasvm,
    route,
    scale,
)
from streamseg.grid import Bools, Floats
from streamseg.training.rows import Rows
from streamseg.training.svm import Svm, fit_svm, search_grid, share_pool, shrink_pool


@dataclass(frozen=True)
class Sizes:
    """libsvm's time grows with the square of the rows, and prediction's with the pool."""

    rows_per_class: int = 4000
    search_rows_per_class: int = 500
    pool: int = 256


def fit_bdasvm(
    train: Rows,
    calibration: Rows,
    *,
    seed: int = 0,
    sizes: Sizes = Sizes(),
    on_decision: Callable[[], object] = lambda: None,
) -> Bdasvm:
    """Both sets hold smoothed vectors, with classes that index `labels.CLASSES`, from different recordings."""
    rng = np.random.default_rng(seed)
    low, high = np.quantile(train.vectors, (0.001, 0.999), axis=0).astype(np.float32)
    extent = np.maximum(high - low, np.float32(1e-6))
    scaled = Rows(scale(train.vectors, low, extent), train.classes, train.recordings)
    rows = scaled.sample(sizes.rows_per_class, rng)
    svms: list[Svm] = []
    for answers in DECISION_TABLE.T:
        svms += _fit_module(rows[answers[rows.classes] != 0], answers > 0, sizes, rng)
        on_decision()
    bank = shrink_pool(share_pool(svms), scaled.sample(2 * sizes.rows_per_class, rng).vectors, sizes.pool, seed)
    platt = np.zeros((DECISIONS, SVMS_PER_DECISION, 2), np.float32)
    return calibrate(Bdasvm(low, extent, bank.pool, bank.weights, bank.biases, bank.gammas, platt), calibration)


def calibrate(backend: Bdasvm, rows: Rows) -> Bdasvm:
    """Fit a sigmoid to each SVM on the rows that it decides, as if all classes were equally common."""
    parts = np.array_split(rows.vectors, 1 + len(rows) // 4096)
    deciders, margins = route(np.concatenate([backend.margins(part) for part in parts]))
    counts = np.bincount(rows.classes)
    weights = (len(rows) / len(counts) / counts[rows.classes]).astype(np.float32)
    platt = np.zeros_like(backend.platt)
    for decision, answers in enumerate(DECISION_TABLE[rows.classes].T):
        for svm in range(ROUTER + 1, SVMS_PER_DECISION):
            mine = (answers != 0) & (deciders[:, decision] == svm)
            platt[decision, svm] = _fit_sigmoid(margins[mine, decision], answers[mine] > 0, weights[mine])
    return Bdasvm(**backend.arrays() | {"platt": platt})


def _fit_module(rows: Rows, is_plus: Bools, sizes: Sizes, rng: np.random.Generator) -> list[Svm]:
    """The four SVMs of one decision, in the order of `backends.bdasvm`. `is_plus` has an entry for each class."""
    few = rows.sample(sizes.search_rows_per_class, rng)
    cost, gamma = search_grid(few.vectors, is_plus[few.classes], few.recordings)

    def fit(part: Rows, if_empty: float = 0.0) -> Svm:
        return fit_svm(part.vectors, is_plus[part.classes], cost, gamma, if_empty=if_empty)

    half, other = rows.split(0.5, rng)
    router = fit(half)
    called_plus = router.margins(other.vectors) > 0
    return [router, fit(other[called_plus], +1), fit(other[~called_plus], -1), fit(rows)]


def _fit_sigmoid(margins: Floats, plus: Bools, weights: Floats) -> tuple[float, float]:
    """Slope and offset. A few made-up rows, 90% right at margins of -1 and +1, stand in where real ones are scarce."""
    margins = np.append(margins, (-1, -1, 1, 1))
    plus = np.append(plus, (False, True, False, True))
    weights = np.append(weights, (9, 1, 1, 9))
    fitted = LogisticRegression(C=100).fit(margins[:, None], plus, sample_weight=weights)
    return float(fitted.coef_[0, 0]), float(fitted.intercept_[0])
