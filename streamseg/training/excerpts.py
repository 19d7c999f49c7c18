"""Cuts recordings short and picks among the pieces, so that training time does not grow with the amount of audio."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from streamseg.grid import Bools
from streamseg.timeline.labels import UNLABELLED
from streamseg.training.rows import Recording, Rows

HELD_OUT_SHARE = 0.25


def excerpt(recording: Recording, hops: slice | Bools) -> Recording:
    return Recording(recording.vectors[hops], recording.audible[hops], recording.classes[hops], recording.group)


def cut(recording: Recording, hops: int) -> list[Recording]:
    """Pieces of equal length, near `hops`. Those without a label are left out."""
    count = max(1, round(len(recording.classes) / hops))
    edges = np.arange(count + 1) * len(recording.classes) // count
    pieces = (excerpt(recording, slice(*ends)) for ends in pairwise(edges))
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


def split_groups(
    recordings: Sequence[Recording], share: float, rng: np.random.Generator
) -> tuple[list[Recording], list[Recording]]:
    """About `share` of each class's groups, and the rest."""
    classes, groups = np.array([(main_class(one), one.group) for one in recordings]).T
    chosen = set(Rows(np.zeros((len(groups), 0), np.float32), classes, groups).split(share, rng)[0].recordings.tolist())
    return [one for one in recordings if one.group in chosen], [one for one in recordings if one.group not in chosen]
