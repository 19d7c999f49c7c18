"""Robust archetypal analysis (equations 7 and 8 of the APE paper), by iteratively reweighted least squares."""

from typing import NamedTuple

import numpy as np

from streamseg.backends.simplex import Doubles, SimplexCoder
from streamseg.grid import Floats

EPSILON_SHARE = 0.1
"""Where the Huber loss turns from square to linear, as a share of the rows' median distance from their median."""


class Archetypes(NamedTuple):
    vectors: Doubles
    """`mixtures @ rows`, the paper's Z."""
    mixtures: Doubles
    """`(archetypes, rows)`, each on the simplex: the paper's B."""
    losses: list[float]
    """The mean Huber loss before each round and after the last. It never rises."""


def huber(distances: Doubles, epsilon: float) -> Doubles:
    return np.where(distances <= epsilon, distances**2 / (2 * epsilon) + epsilon / 2, distances)


def find_archetypes(
    rows: Floats,
    count: int,
    rng: np.random.Generator,
    *,
    epsilon: float | None = None,
    rounds: int = 15,
    tolerance: float = 1e-3,
) -> Archetypes:
    """At most `count` archetypes of `rows`. It stops once a round gains less than `tolerance` of the loss."""
    data = rows.astype(np.float64)
    if epsilon is None:
        epsilon = EPSILON_SHARE * float(np.median(np.linalg.norm(data - np.median(data, axis=0), axis=1))) or 1.0
    onto_hull = SimplexCoder(data)
    count = min(count, len(data))
    mixtures = np.zeros((count, len(data)))
    mixtures[np.arange(count), rng.choice(len(data), count, replace=False)] = 1
    losses: list[float] = []
    while True:
        vectors = mixtures @ data
        codes = SimplexCoder(vectors)(data).astype(np.float64)
        residuals = data - codes @ vectors
        distances = np.linalg.norm(residuals, axis=1)
        losses.append(float(huber(distances, epsilon).mean()))
        if len(losses) > rounds or (len(losses) > 1 and losses[-1] > (1 - tolerance) * losses[-2]):
            return Archetypes(vectors, mixtures, losses)

        # With these weights, squared error touches the Huber loss from above: what lowers one lowers the other.
        weighted = codes.T / np.maximum(distances, epsilon)
        pull, coupling = weighted @ residuals, weighted @ codes
        # Each archetype's best place if the others stood still. They move together, as far as that keeps paying.
        change = onto_hull(vectors + pull / np.maximum(coupling.diagonal(), 1e-12)[:, None]) - mixtures
        move = change @ data
        mixtures += np.clip(np.vdot(pull, move) / max(np.vdot(move, coupling @ move), 1e-300), 0, 1) * change
