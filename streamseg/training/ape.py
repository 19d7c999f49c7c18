"""Fits the APE back end: the dictionary, then the forest on averaged codes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from streamseg.backends.ape import Ape
from streamseg.training.dictionary import learn_dictionary
from streamseg.training.excerpts import pick_excerpts
from streamseg.training.forest import fit_forest
from streamseg.training.rows import UNLABELLED, Recording, Rows


@dataclass(frozen=True)
class Settings:
    archetypes: int = 16
    prototypes: int = 8
    locality: float = 0.1
    hops_per_class: int = 40_000
    rows_per_class: int = 6000
    max_depth: int = 12
    min_leaf_rows: int = 8


def fit_ape(
    recordings: Sequence[Recording],
    settings: Settings = Settings(),
    *,
    seed: int = 0,
    on_step: Callable[[], object] = lambda: None,
) -> Ape:
    rng = np.random.default_rng(seed)
    excerpts = pick_excerpts(recordings, 50, settings.hops_per_class, rng)
    classes = np.concatenate([one.classes for one in excerpts])
    vectors = np.concatenate([one.vectors for one in excerpts])
    dictionary = learn_dictionary(
        vectors[classes != UNLABELLED],
        classes[classes != UNLABELLED],
        archetypes=settings.archetypes,
        prototypes=settings.prototypes,
        locality=settings.locality,
        seed=seed,
        on_class=on_step,
    )
    rows = Rows.from_recordings(excerpts, dictionary.encode).sample(settings.rows_per_class, rng)
    forest = fit_forest(
        dictionary.with_class_totals(rows.vectors),
        rows.classes,
        max_depth=settings.max_depth,
        min_leaf_rows=settings.min_leaf_rows,
        seed=seed,
    )
    return Ape(**dictionary.arrays(), **forest.arrays())
