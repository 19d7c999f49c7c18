"""Fits the APE back end: the dictionary, then the forest on codes averaged over a second."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from streamseg.backends.ape import Ape, Dictionary
from streamseg.timeline.labels import UNLABELLED
from streamseg.training.dictionary import Atoms, learn_dictionary
from streamseg.training.excerpts import pick_excerpts
from streamseg.training.forest import fit_forest
from streamseg.training.rows import Recording, Rows

EXCERPT_HOPS = 50
ROW_STEP_HOPS = 4
"""Averages that are closer than this say nearly the same."""
MAX_TABLE_CELLS = 50_000_000
"""Rows times atoms for the forest, which bounds memory and time when there are many classes."""


@dataclass(frozen=True)
class ApeSizes:
    atoms: Atoms
    rows_per_class: int
    max_depth: int
    min_leaf_rows: int


FOR_BROADCAST = ApeSizes(Atoms(16, 8, 0.02), rows_per_class=12_000, max_depth=12, min_leaf_rows=25)
FOR_CLIPS = ApeSizes(Atoms(), rows_per_class=2500, max_depth=48, min_leaf_rows=1)


def fit_ape(
    recordings: Sequence[Recording],
    sizes: ApeSizes,
    *,
    frames: int = 1,
    seed: int = 0,
    on_class: Callable[[], object] = lambda: None,
) -> Ape:
    """Each vector holds `frames` frames end to end. Every class from 0 to the highest must occur."""
    class_count = 1 + max(int(one.classes.max()) for one in recordings)
    atom_count = class_count * (sizes.atoms.archetypes + sizes.atoms.prototypes)
    rows_per_class = min(sizes.rows_per_class, MAX_TABLE_CELLS // (class_count * atom_count))
    excerpts = pick_excerpts(recordings, EXCERPT_HOPS, rows_per_class * ROW_STEP_HOPS, np.random.default_rng(seed))
    heard = [(one.classes != UNLABELLED) for one in excerpts]
    vectors = np.concatenate([one.vectors[hops] for one, hops in zip(excerpts, heard, strict=True)])
    classes = np.concatenate([one.classes[hops] for one, hops in zip(excerpts, heard, strict=True)])
    dictionary = learn_dictionary(
        vectors.reshape(frames * len(vectors), -1), classes.repeat(frames), sizes.atoms, seed=seed, on_class=on_class
    )
    parts = [_averaged_codes(excerpts[at : at + 20], dictionary) for at in range(0, len(excerpts), 20)]
    forest = fit_forest(
        np.concatenate([part.vectors for part in parts]),
        np.concatenate([part.classes for part in parts]),
        max_depth=sizes.max_depth,
        min_leaf_rows=sizes.min_leaf_rows,
        seed=seed,
    )
    return Ape(**dictionary.arrays(), **forest.arrays())


def _averaged_codes(excerpts: Sequence[Recording], dictionary: Dictionary) -> Rows:
    """The forest's rows. The coder is fastest with many vectors in one call."""
    codes = dictionary.encode(np.concatenate([one.vectors for one in excerpts]))
    parts = np.split(codes, np.cumsum([len(one.vectors) for one in excerpts[:-1]], dtype=np.intp))
    rows = Rows.from_recordings([replace(one, vectors=part) for one, part in zip(excerpts, parts, strict=True)])
    rows = rows[np.argsort(rows.classes, kind="stable")]
    rows = rows[(np.arange(len(rows)) - np.searchsorted(rows.classes, rows.classes)) % ROW_STEP_HOPS == 0]
    return replace(rows, vectors=dictionary.with_class_totals(rows.vectors))
