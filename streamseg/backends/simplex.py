"""Least squares under simplex constraints (equation 9 of the APE paper), for many rows at once.

This is Wolfe's active-set method. In each round every row takes in the atom that helps it most, or lets go of one
whose weight fell to zero. Either is a rank-one update of the inverse of that row's KKT matrix, so all rows make
the same array calls. Each row ends at its own optimum, whatever else is in the batch.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamseg.grid import Bools, Floats, Ints

Doubles = NDArray[np.float64]

# Both are relative to the atoms' mean squared distance from their centre.
RIDGE = 1e-9
TOLERANCE = 1e-6

_BATCH_ROWS = 256
_SLOT_STEP = 4


class SimplexCoder:
    """Finds the `code >= 0` with sum 1 that minimises `|row - code @ atoms|^2 + locality * code @ |row - atoms|^2`.

    With no `locality` that is equation 9, whose answer is not unique inside the atoms' hull. Any positive value
    makes it unique, in favour of the atoms near the row.
    """

    def __init__(self, atoms: NDArray[Any], locality: float = 0.0) -> None:
        self._centre = atoms.mean(axis=0, dtype=np.float64)
        self._radius = float(np.sqrt(atoms.var(axis=0, dtype=np.float64).sum())) or 1.0
        self._atoms: Doubles = (atoms - self._centre) / self._radius
        self._norms = np.vecdot(self._atoms, self._atoms)
        self._locality = locality
        self._biases = -locality / 2 * self._norms
        # Single precision is enough to pick a candidate, which is where the time goes with many atoms.
        self._pricing = np.vstack((self._atoms.T, self._biases)).astype(np.float32)

    def __call__(self, rows: NDArray[Any]) -> Floats:
        """`(rows, width)` to `(rows, atoms)`. A row that is not finite gets the code of the atoms' centre."""
        rows = np.where(np.isfinite(rows).all(axis=1, keepdims=True), (rows - self._centre) / self._radius, 0)
        codes = np.zeros((len(rows), len(self._atoms)), np.float32)
        for at in range(0, len(rows), _BATCH_ROWS):
            self._solve(rows[at : at + _BATCH_ROWS], codes[at : at + _BATCH_ROWS])
        return codes

    def _solve(self, rows: Doubles, codes: Floats) -> None:
        nearest = (rows @ self._atoms.T - self._norms / 2).argmax(axis=1)
        sets = _ActiveSets(rows * (1 + self._locality), nearest, self._atoms, self._biases)
        for _ in range(20 * (rows.shape[1] + 1)):  # Far more than it takes, but rounding must not make it endless.
            blocked, leaving = sets.advance()
            residuals = sets.residuals()
            entering = self._best_atoms(residuals)
            vectors = self._atoms[entering]
            gains = np.vecdot(vectors, residuals) + self._biases[entering] - sets.optimum[:, 0]
            adding = (gains > TOLERANCE) & ~blocked
            busy = adding | blocked
            if not (remaining := np.count_nonzero(busy)):
                break
            sets.pivot(adding, entering, vectors, gains, blocked, leaving)
            if remaining < 0.7 * len(busy):  # Dropping finished rows copies the others, so it waits for a few.
                sets.write(codes)
                sets.keep(busy)
        sets.write(codes)

    def _best_atoms(self, residuals: Doubles) -> Ints:
        extended = np.ones((len(residuals), len(self._pricing)), np.float32)
        extended[:, :-1] = residuals
        best: Ints = (extended @ self._pricing).argmax(axis=1)
        return best


class _ActiveSets:
    """For each unfinished row, the atoms in use, in slots. Slot 0 belongs to the multiplier of the sum constraint.

    `optimum` is the best code on those atoms if weights could be negative, and `weights` the latest feasible one.
    A free slot has the member -1, and zeros in `inverse`, `optimum` and `weights`.
    """

    def __init__(self, targets: Doubles, first: Ints, atoms: Doubles, biases: Doubles) -> None:
        count = len(targets)
        self.rows, self.targets = np.arange(count), targets
        self.members = np.column_stack((np.zeros(count, np.intp), first))
        self.vectors = np.stack((np.zeros_like(targets), atoms[first]), axis=1)
        corner = np.vecdot(atoms[first], atoms[first]) + RIDGE
        self.inverse = np.tile([[0.0, 1], [1, 0]], (count, 1, 1))
        self.inverse[:, 0, 0] = -corner
        self.optimum = np.column_stack((np.vecdot(atoms[first], targets) + biases[first] - corner, np.ones(count)))
        self.weights = np.tile([0.0, 1], (count, 1))

    def advance(self) -> tuple[Bools, Ints]:
        """Move the weights towards the optimum. Returns the rows that a weight of zero stops, and its slot in each."""
        goal = self.optimum.copy()
        goal[:, 0] = 0
        negative = goal < 0
        blocked: Bools = negative.any(axis=1)  # type: ignore[assignment]
        weights, way = self.weights[blocked], goal[blocked] - self.weights[blocked]
        reach = np.divide(weights, -way, out=np.full_like(way, 2), where=negative[blocked])
        goal[blocked] = np.maximum(weights + reach.min(axis=1, keepdims=True) * way, 0)
        self.weights = goal
        return blocked, reach.argmin(axis=1)

    def residuals(self) -> Doubles:
        return np.asarray(self.targets - (self.weights[:, None] @ self.vectors)[:, 0])

    def pivot(
        self, adding: Bools, entering: Ints, vectors: Doubles, gains: Doubles, blocked: Bools, leaving: Ints
    ) -> None:
        """Rows that are `adding` take in the atom `entering`, and the `blocked` ones free the slot `leaving`."""
        adders, droppers = adding.nonzero()[0], blocked.nonzero()[0]
        slots = (self.members[adders] < 0).argmax(axis=1)
        if not slots.all():
            slots[slots == 0] = self.members.shape[1]
            self._widen()
        border = (self.vectors @ vectors[..., None])[..., 0]
        border[:, 0] = 1
        way = (self.inverse @ border[..., None])[..., 0]
        pivots = np.where(adding, np.maximum(np.vecdot(vectors, vectors) - np.vecdot(border, way), 0) + RIDGE, np.inf)
        way[adders, slots] = -1
        way[droppers] = self.inverse[droppers, leaving]
        pivots[droppers] = -way[droppers, leaving]
        gains[droppers] = -self.optimum[droppers, leaving]
        scaled = way / pivots[:, None]
        self.inverse += np.einsum("ri,rj->rij", scaled, way)
        self.optimum -= scaled * gains[:, None]

        self.members[adders, slots], self.vectors[adders, slots] = entering[adders], vectors[adders]
        self.members[droppers, leaving] = -1
        self.inverse[droppers, leaving] = self.inverse[droppers, :, leaving] = 0
        self.optimum[droppers, leaving] = self.weights[droppers, leaving] = 0

    def write(self, codes: Floats) -> None:
        rows, slots = self.weights.nonzero()
        codes[self.rows] = 0
        codes[self.rows[rows], self.members[rows, slots]] = self.weights[rows, slots]

    def keep(self, rows: Bools) -> None:
        vars(self).update({name: array[rows] for name, array in vars(self).items()})

    def _widen(self) -> None:
        def wider(array: NDArray[Any], axes: int = 1, fill: int = 0) -> NDArray[Any]:
            shape = [size + _SLOT_STEP * (1 <= axis <= axes) for axis, size in enumerate(array.shape)]
            result = np.full(shape, fill, array.dtype)
            result[tuple(map(slice, array.shape))] = array
            return result

        self.members, self.inverse = wider(self.members, fill=-1), wider(self.inverse, axes=2)
        self.vectors, self.optimum, self.weights = wider(self.vectors), wider(self.optimum), wider(self.weights)
