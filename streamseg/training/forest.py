"""Fits a random forest with scikit-learn, and copies it into plain arrays."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from streamseg.backends.forest import Forest
from streamseg.grid import Floats, Ints

TREES = 100
MAX_LEAVES = 1024


def fit_forest(rows: Floats, classes: Ints, *, max_depth: int, min_leaf_rows: int, seed: int) -> Forest:
    """A forest for which all classes are equally common."""
    fitted = RandomForestClassifier(
        TREES,
        max_depth=max_depth,
        max_leaf_nodes=MAX_LEAVES,
        min_samples_leaf=min_leaf_rows,
        class_weight="balanced",
        random_state=seed,
    )
    return to_arrays(fitted.fit(rows, classes))


def to_arrays(fitted: RandomForestClassifier) -> Forest:
    """The same decisions exactly, with each leaf's votes rounded to 1 in 255."""
    parts, roots = [], [0]
    for tree in (estimator.tree_ for estimator in fitted.estimators_):
        inner = tree.children_left >= 0
        order = np.append(0, np.column_stack((tree.children_left, tree.children_right))[inner])  # Siblings adjoin.
        lefts = np.argsort(order)[np.where(inner, tree.children_left, np.arange(len(inner)))] + roots[-1]
        thresholds = np.where(inner, tree.threshold, np.inf)
        single = thresholds.astype(np.float32)
        single = np.where(single > thresholds, np.nextafter(single, np.float32(-np.inf)), single)
        votes = np.round(255 * tree.value[:, 0] * ~inner[:, None]).astype(np.uint8)
        columns = np.maximum(tree.feature, 0).astype(np.int32)
        parts.append([array[order] for array in (columns, single, lefts.astype(np.int32), votes)])
        roots.append(roots[-1] + len(order))
    return Forest(np.array(roots[:-1], np.int32), *map(np.concatenate, zip(*parts, strict=True)))
