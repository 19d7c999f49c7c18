"""The archetypal-prototypal embedding as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_consistent_length, check_random_state, check_scalar, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from streamseg.grid import Floats, Ints
from streamseg.training.dictionary import Atoms, learn_dictionary

_BATCH_FRAMES = 2048


class ApeEmbedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns each clip into the mean of its frames' codes on a dictionary that is learned class by class.

    `X` is a sequence of `(frames, features)` arrays of any lengths, or a 2-D array of single frames. The output has
    a column for each atom, and with `class_totals` one more for each class. `locality=0, whiten=False,
    class_totals=False` is the method exactly as published.
    """

    def __init__(
        self,
        archetypes: int = Atoms.archetypes,
        prototypes: int = Atoms.prototypes,
        *,
        locality: float = Atoms.locality,
        whiten: bool = Atoms.whiten,
        class_totals: bool = True,
        random_state: Any = None,
    ) -> None:
        self.archetypes, self.prototypes, self.locality = archetypes, prototypes, locality
        self.whiten, self.class_totals, self.random_state = whiten, class_totals, random_state

    def fit(self, X: Any, y: Any) -> Self:
        check_scalar(self.archetypes, "archetypes", (int, np.integer), min_val=0)
        check_scalar(self.prototypes, "prototypes", (int, np.integer), min_val=0 if self.archetypes else 1)
        check_scalar(self.locality, "locality", (int, float), min_val=0)
        frames, lengths = self._frames(X, reset=True)
        y = column_or_1d(y)
        check_consistent_length(lengths, y)
        check_classification_targets(y)
        self.classes_, classes = np.unique(y, return_inverse=True)
        atoms = Atoms(self.archetypes, self.prototypes, self.locality, self.whiten)
        seed = check_random_state(self.random_state).randint(1 << 31)
        self.dictionary_ = learn_dictionary(frames, classes.repeat(lengths), atoms, seed=seed)
        self._n_features_out = len(self.dictionary_.atoms) + self.class_totals * len(self.classes_)
        return self

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self)
        frames, lengths = self._frames(X, reset=False)
        clips = np.arange(len(lengths)).repeat(lengths)
        means = np.zeros((len(lengths), len(self.dictionary_.atoms)), np.float32)
        for at in range(0, len(frames), _BATCH_FRAMES):
            present, starts = np.unique(clips[at : at + _BATCH_FRAMES], return_index=True)
            means[present] += np.add.reduceat(self.dictionary_.encode(frames[at : at + _BATCH_FRAMES]), starts)
        means /= lengths[:, None]
        return self.dictionary_.with_class_totals(means) if self.class_totals else means

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required, tags.input_tags.three_d_array = True, True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _frames(self, X: Any, *, reset: bool) -> tuple[NDArray[np.float32], Ints]:
        """All frames in one array, and how many belong to each clip."""
        if isinstance(X, list | tuple | np.ndarray) and len(X) and np.ndim(X[0]) == 2:
            lengths = np.array([len(clip) for clip in X])
            if not lengths.all():
                raise ValueError(f"clip {lengths.argmin()} has no frames")
            return validate_data(self, np.concatenate(list(X)), reset=reset, dtype=np.float32), lengths
        frames = validate_data(self, X, reset=reset, dtype=np.float32)
        return frames, np.ones(len(frames), np.intp)
