"""Cuts recordings short and picks among the pieces, so that training time does not grow with the amount of audio."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from streamseg.training.rows import UNLABELLED, Recording


def cut(recording: Recording, hops: int) -> list[Recording]:
    """Pieces of equal length, near `hops`. Those without a label are left out."""
    count = max(1, round(len(recording.classes) / hops))
    parts = (np.array_split(array, count) for array in (recording.vectors, recording.audible, recording.classes))
    pieces = (Recording(*arrays, recording.group) for arrays in zip(*parts, strict=True))  # type: ignore[call-arg]
    return [piece for piece in pieces if (piece.classes != UNLABELLED).any()]


def main_class(recording: Recording) -> int:
    return int(np.bincount(recording.classes[recording.classes != UNLABELLED]).argmax())


def pick_excerpts(
    recordings: Sequence[Recording], hops: int, hops_per_class: int, rng: np.random.Generator
) -> list[Recording]:
    """Random pieces of about `hops`, until every class has `hops_per_class` or has run out."""
    pieces = [piece for recording in recordings for piece in cut(recording, hops)]
    taken: Counter[int] = Counter()
    picked = []
    for piece in (pieces[index] for index in rng.permutation(len(pieces))):
        if taken[main_class(piece)] < hops_per_class or not all(taken[c] for c in set(piece.classes.tolist())):
            taken.update(piece.classes.tolist())
            picked.append(piece)
    return picked
