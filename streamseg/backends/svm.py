"""RBF support vector machines as array code."""

import numpy as np

from streamseg.grid import Floats

_SMALLEST_EXPONENT = np.float32(-60)  # Below about -87 the kernel turns subnormal, which is very slow.


def squared_distances(rows: Floats, pool: Floats, pool_norms: Floats) -> Floats:
    distances = (rows * np.float32(-2)) @ pool.T
    distances += pool_norms
    distances += np.vecdot(rows, rows)[:, None]
    return distances


def rbf(distances: Floats, gamma: float) -> Floats:
    exponents = distances * np.float32(-gamma)
    np.maximum(exponents, _SMALLEST_EXPONENT, out=exponents)
    np.exp(exponents, out=exponents)
    return exponents


class SvmBank:
    """Several SVMs over one pool of vectors, so that each distance and each kernel value is computed once."""

    def __init__(self, pool: Floats, weights: Floats, biases: Floats, gammas: Floats) -> None:
        """`pool` is `(vectors, width)` and `weights` `(vectors, svms)`; each SVM has a bias and a gamma."""
        self.pool, self.weights, self.biases, self.gammas = pool, weights, biases, gammas
        self._norms = np.vecdot(pool, pool)
        self._by_gamma = [(gamma, weights * (gammas == gamma)) for gamma in set(gammas.tolist())]

    def margins(self, rows: Floats) -> Floats:
        """Each SVM's decision value, `(rows, svms)`."""
        distances = squared_distances(rows, self.pool, self._norms)
        margins = self.biases
        for gamma, weights in self._by_gamma:
            margins = margins + rbf(distances, gamma) @ weights
        return margins
