"""The one way in which every kind of training gets a back end for the five broadcast classes."""

from collections.abc import Callable, Sequence

import numpy as np

from streamseg.backends import Backend
from streamseg.training.ape import FOR_BROADCAST, fit_ape
from streamseg.training.bdasvm import fit_bdasvm
from streamseg.training.rows import Recording, Rows

_CALIBRATION_ROWS_PER_CLASS = 20_000


def fit_backend(
    kind: str,
    train: Sequence[Recording],
    calibration: Sequence[Recording],
    *,
    seed: int,
    on_step: Callable[[], object] = lambda: None,
) -> Backend:
    """`kind` is `bdasvm` or `ape`. Only SVM margins need the `calibration` recordings: a forest votes."""
    if kind == "ape":
        return fit_ape(train, FOR_BROADCAST, seed=seed, on_class=on_step)
    held_out = Rows.from_recordings(calibration).sample(_CALIBRATION_ROWS_PER_CLASS, np.random.default_rng(seed))
    return fit_bdasvm(Rows.from_recordings(train), held_out, seed=seed, on_decision=on_step)
