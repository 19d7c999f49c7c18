"""Fits RBF SVMs with libsvm, chooses C and gamma, and puts several SVMs on one pool of vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from libsvm import svmutil
from sklearn.cluster import kmeans_plusplus
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold
from threadpoolctl import ThreadpoolController

from streamseg.backends.svm import SvmBank, rbf, squared_distances
from streamseg.grid import Bools, Floats, Ints

PAPER_GRID = (1.0, 4.0, 16.0, 64.0)
GRID_STEP = 4.0
LEAST_COST, LEAST_GAMMA, MOST = 1.0, 1 / 4, 256.0
"""A lower C is too stiff to learn a station's few minutes beside hours of other rows."""
FOLDS = 5
AUC_NOISE = 0.003
"""Points this close to the best count as equal. The smoothest of them carries over best to other audio."""

_THREADS = ThreadpoolController()


@dataclass(frozen=True)
class Svm:
    vectors: Floats
    weights: Floats
    bias: float
    gamma: float

    def margins(self, rows: Floats) -> Floats:
        bank = share_pool([self])
        return np.concatenate([bank.margins(part)[:, 0] for part in np.array_split(rows, 1 + len(rows) // 1024)])


def train_libsvm(rows: Floats, plus: Bools, cost: float, gamma: float) -> Any:
    """libsvm's own model, with class weights inversely proportional to class size."""
    plus_weight, minus_weight = 0.5 / plus.mean(), 0.5 / (1 - plus.mean())
    options = f"-q -t 2 -m 300 -c {cost} -g {gamma} -w1 {plus_weight} -w-1 {minus_weight}"
    with _THREADS.limit(limits=1, user_api="openmp"):  # On a busy machine its threads spin, waiting for each other.
        return svmutil.svm_train(np.where(plus, 1.0, -1.0), rows.astype(np.float64), options)


def fit_svm(rows: Floats, plus: Bools, cost: float, gamma: float, *, if_empty: float = 0.0) -> Svm:
    """An SVM whose margin is positive for `plus`. Rows of one class need none, and give a constant margin."""
    if plus.all() or not plus.any():
        bias = (1.0 if plus[0] else -1.0) if len(plus) else if_empty
        return Svm(rows[:0], np.zeros(0, np.float32), bias, gamma)
    model = train_libsvm(rows, plus, cost, gamma)
    sign = model.get_labels()[0]
    weights = sign * np.array(model.get_sv_coef(), np.float32)[:, 0]
    return Svm(rows[np.array(model.get_sv_indices()) - 1], weights, -sign * model.rho[0], gamma)


def search_grid(rows: Floats, plus: Bools, recordings: Ints) -> tuple[float, float]:
    """The C and gamma with the best cross-validated AUC. The paper's grid grows for as long as its edge wins."""
    splitter = StratifiedGroupKFold(min(FOLDS, len(np.unique(recordings))))
    folds = list(splitter.split(rows, plus, recordings))
    scores: dict[tuple[float, float], float] = {}

    def auc(cost: float, gamma: float) -> float:
        margins = np.zeros(len(rows), np.float32)
        for train, test in folds:
            margins[test] = fit_svm(rows[train], plus[train], cost, gamma).margins(rows[test])
        return float(roc_auc_score(plus, margins))

    candidates = list(product(PAPER_GRID, PAPER_GRID))
    while candidates:
        scores |= {point: auc(*point) for point in candidates}
        equals = [point for point, score in scores.items() if score >= max(scores.values()) - AUC_NOISE]
        best = min(equals, key=lambda point: point[::-1])
        steps = [(best[0] * GRID_STEP**c, best[1] * GRID_STEP**g) for c, g in ((-1, 0), (1, 0), (0, -1), (0, 1))]
        candidates = [
            (c, g) for c, g in steps if (c, g) not in scores and LEAST_COST <= c <= MOST and LEAST_GAMMA <= g <= MOST
        ]
    return best


def share_pool(svms: Sequence[Svm]) -> SvmBank:
    """The same SVMs exactly, over the union of their support vectors."""
    pool, places = np.unique(np.concatenate([svm.vectors for svm in svms]), axis=0, return_inverse=True)
    owners = np.repeat(np.arange(len(svms)), [len(svm.vectors) for svm in svms])
    weights = np.zeros((len(pool), len(svms)), np.float32)
    np.add.at(weights, (places.ravel(), owners), np.concatenate([svm.weights for svm in svms]))
    biases, gammas = np.array([(svm.bias, svm.gamma) for svm in svms], np.float32).T.copy()
    return SvmBank(pool, weights, biases, gammas)


def shrink_pool(bank: SvmBank, rows: Floats, size: int, seed: int) -> SvmBank:
    """The reduced-set method: the best least-squares copy of the margins on `rows` that `size` vectors can give."""
    if len(bank.pool) <= size:
        return bank
    candidates = np.concatenate((bank.pool, rows[:: max(1, len(rows) // len(bank.pool))]))
    pool = kmeans_plusplus(candidates, size, random_state=seed)[0]
    rows = np.concatenate((bank.pool, rows))
    targets = np.concatenate([bank.margins(part) for part in np.array_split(rows, 1 + len(rows) // 1024)])
    distances = squared_distances(rows, pool, np.vecdot(pool, pool))
    weights = np.zeros((size, len(bank.gammas)), np.float32)
    for gamma in np.unique(bank.gammas):
        kernel, svms = rbf(distances, gamma).astype(np.float64), bank.gammas == gamma
        # The ridge keeps the weights small enough for float32 sums to agree between batch sizes.
        normal = kernel.T @ kernel + 1e-7 * len(rows) * np.eye(size)
        weights[:, svms] = np.linalg.solve(normal, kernel.T @ (targets - bank.biases)[:, svms])
    return SvmBank(pool, weights, bank.biases, bank.gammas)
