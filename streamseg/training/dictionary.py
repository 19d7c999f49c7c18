"""Learns APE's dictionary: each class's archetypes and prototypes, joined."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from streamseg.backends.ape import Dictionary
from streamseg.grid import Floats, Ints
from streamseg.training.archetypes import find_archetypes

FRAMES_PER_CLASS = 2500
VALUES_PER_CLASS = 400_000
"""Wide frames are slower to code, so a class gets fewer of them."""
SHRINKAGE = 0.3


@dataclass(frozen=True)
class Atoms:
    """The counts are per class. A class with fewer frames than that gets fewer."""

    archetypes: int = 24
    prototypes: int = 8
    locality: float = 0.5
    whiten: bool = True


def learn_dictionary(
    frames: Floats, classes: Ints, atoms: Atoms, *, seed: int, on_class: Callable[[], object] = lambda: None
) -> Dictionary:
    rng = np.random.default_rng(seed)
    present, most = np.unique(classes), min(FRAMES_PER_CLASS, VALUES_PER_CLASS // frames.shape[1])
    by_class = [frames[rng.permutation(np.flatnonzero(classes == c))[:most]] for c in present]
    whitening = _whitening(by_class) if atoms.whiten else np.eye(frames.shape[1], dtype=np.float32)
    parts = []
    for rows in (rows @ whitening for rows in by_class):
        archetypes = find_archetypes(rows, atoms.archetypes, rng).vectors if atoms.archetypes else rows[:0]
        parts.append(np.vstack((archetypes, _find_prototypes(rows, atoms.prototypes, seed)), dtype=np.float32))
        on_class()
    owners = np.repeat(present, [len(part) for part in parts]).astype(np.int32)
    return Dictionary(whitening, np.vstack(parts), owners, np.array(atoms.locality, np.float32))


def _whitening(by_class: list[Floats]) -> Floats:
    """Shrinks the directions in which frames vary within a class, so that distance tells classes apart."""
    spread = np.vstack(by_class).std(axis=0, dtype=np.float64)
    spread = np.maximum(spread, 1e-4 * spread.max() or 1)
    deviations = ((rows - rows.mean(axis=0)) / spread for rows in by_class)
    variances, axes = np.linalg.eigh(sum(part.T @ part / len(part) for part in deviations) / len(by_class))
    return np.asarray(axes / np.sqrt(variances + SHRINKAGE * variances.mean() + 1e-6) / spread[:, None], np.float32)


def _find_prototypes(rows: Floats, count: int, seed: int) -> Floats:
    """The means of a Gaussian mixture."""
    if len(rows) <= count or not count:
        return rows[:count]
    mixture = GaussianMixture(count, covariance_type="diag", reg_covar=1e-3, max_iter=30, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Rough means serve as well.
        return np.asarray(mixture.fit(rows.astype(np.float64)).means_, np.float32)
