"""Learns APE's dictionary: each class's archetypes and prototypes, joined."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from streamseg.backends.ape import Dictionary
from streamseg.grid import Floats, Ints
from streamseg.training.archetypes import find_archetypes

FRAMES_PER_CLASS = 2500


def learn_dictionary(
    frames: Floats,
    classes: Ints,
    *,
    archetypes: int,
    prototypes: int,
    locality: float,
    seed: int,
    on_class: Callable[[], object] = lambda: None,
) -> Dictionary:
    """`archetypes` and `prototypes` count atoms per class. A class with fewer frames than that gets fewer."""
    rng = np.random.default_rng(seed)
    present = np.unique(classes)
    by_class = [frames[rng.permutation(np.flatnonzero(classes == c))[:FRAMES_PER_CLASS]] for c in present]
    whitening = _whitening(by_class)
    parts = []
    for rows in (rows @ whitening for rows in by_class):
        extremes = find_archetypes(rows, archetypes, rng).vectors if archetypes else rows[:0]
        parts.append(np.vstack((extremes, _find_prototypes(rows, prototypes, seed)), dtype=np.float32))
        on_class()
    owners = np.repeat(present, [len(part) for part in parts]).astype(np.int32)
    return Dictionary(whitening, np.vstack(parts), owners, np.array(locality, np.float32))


def _whitening(by_class: list[Floats]) -> Floats:
    spread = np.vstack(by_class).std(axis=0)
    return np.diag(1 / np.maximum(spread, 1e-3 * spread.max() or 1)).astype(np.float32)


def _find_prototypes(rows: Floats, count: int, seed: int) -> Floats:
    """The means of a Gaussian mixture."""
    if len(rows) <= count or not count:
        return rows[:count]
    mixture = GaussianMixture(count, covariance_type="diag", reg_covar=1e-3, max_iter=30, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Rough means serve as well.
        return np.asarray(mixture.fit(rows.astype(np.float64)).means_, np.float32)
