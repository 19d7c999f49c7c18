"""Compares timelines with true labels, hop by hop and with no collar."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from streamseg.api import label_blocks
from streamseg.audio.file import read_file
from streamseg.evaluation.folders import Labelled
from streamseg.grid import HOP_SAMPLES, HOPS_PER_S, Bools, Floats, Ints
from streamseg.model import Model
from streamseg.options import Options
from streamseg.timeline.labels import SILENCE, UNLABELLED, WITH_MUSIC, WITH_SPEECH
from streamseg.timeline.stretches import Gap, Span

GAP = "gap"
CONFIDENCE_EDGES = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0)
NEAR_BOUNDARY_S = 0.5

Scores = dict[str, Any]


class Tally:
    """Sums over any number of recordings. Time without a true label does not count; a gap is always wrong."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = tuple(labels)
        self._confusion = np.zeros((len(self.labels), len(self.labels) + 1), np.intp)
        self._calibration = np.zeros((3, len(CONFIDENCE_EDGES) - 1))
        self._boundary_errors_s: list[float] = []
        self._changes = 0

    def to_hops(self, stretches: Iterable[Span | Gap]) -> tuple[Ints, Floats]:
        """The label and the confidence of each hop."""
        values, ends = [], [0]
        for stretch in stretches:
            if isinstance(stretch, Span):
                values.append((self.labels.index(stretch.label), stretch.confidence))
            else:
                values.append((len(self.labels), 0.0))
            ends.append(round(stretch.end_sample / HOP_SAMPLES))
        found, confidence = np.repeat(np.reshape(values, (-1, 2)), np.diff(ends), axis=0).T
        return found.astype(np.intp), confidence.astype(np.float32)

    def add(self, truth: Ints, found: Ints, confidence: Floats) -> None:
        known = truth != UNLABELLED
        np.add.at(self._confusion, (truth[known], found[known]), 1)

        rated = known & (found < self.labels.index(SILENCE))
        bands = np.digitize(confidence[rated], np.array(CONFIDENCE_EDGES[1:-1], np.float32))
        for sums, weights in zip(self._calibration, (None, confidence[rated], (truth == found)[rated]), strict=True):
            sums += np.bincount(bands, weights, len(sums))

        inside = known[1:] & known[:-1]
        true_changes, changes = np.flatnonzero(inside & (np.diff(truth) != 0)), np.flatnonzero(np.diff(found))
        self._changes += int(inside[changes].sum())
        bounded = np.concatenate(([-np.inf], changes, [np.inf]))
        after = np.searchsorted(bounded, true_changes)
        nearest = np.minimum(bounded[after] - true_changes, true_changes - bounded[after - 1])
        self._boundary_errors_s += (nearest / HOPS_PER_S).tolist()

    def scores(self) -> Scores:
        """Shares are from 0 to 1. What the true labels give no ground for is None."""
        right, totals = self._confusion.diagonal(), self._confusion.sum(axis=1)
        recall = {label: _share(*counts) for label, *counts in zip(self.labels, right, totals, strict=True)}
        heard = [value for label, value in recall.items() if label != SILENCE and value is not None]
        errors = np.array(self._boundary_errors_s)
        median = float(np.median(errors)) if len(errors) else np.inf
        return {
            "seconds": int(totals.sum()) / HOPS_PER_S,
            "accuracy": _share(right.sum(), totals.sum()),
            "mean_recall": _share(sum(heard), len(heard)),
            "recall": recall,
            "speech_f1": self._f1(WITH_SPEECH),
            "music_f1": self._f1(WITH_MUSIC),
            "boundaries": len(errors),
            "boundary_error_median_s": round(median, 2) if median < np.inf else None,
            "boundaries_within_half_s": _share((errors <= NEAR_BOUNDARY_S).sum(), len(errors)),
            "change_ratio": _share(self._changes, len(errors)),
            "confusion_s": {
                label: dict(zip((*self.labels, GAP), (row / HOPS_PER_S).tolist(), strict=True))
                for label, row in zip(self.labels, self._confusion, strict=True)
            },
            "calibration": [
                {
                    "from": CONFIDENCE_EDGES[band],
                    "to": CONFIDENCE_EDGES[band + 1],
                    "seconds": hops / HOPS_PER_S,
                    "confidence": _share(confidence, hops),
                    "right": _share(correct, hops),
                }
                for band, (hops, confidence, correct) in enumerate(self._calibration.T.tolist())
                if hops
            ],
        }

    def _f1(self, positive: frozenset[str]) -> float | None:
        places = [place for place, label in enumerate(self.labels) if label in positive]
        true, found = self._confusion[places], self._confusion[:, places]
        return _share(2 * true[:, places].sum(), true.sum() + found.sum())


def evaluate(options: Options[Model], recordings: Sequence[Labelled], masks: Sequence[Bools] = ()) -> Scores:
    """Label each recording as `segment` does, and score all of it, or only the hops of its mask."""
    tally = Tally(options.model.labels)
    for recording, mask in zip_longest(recordings, masks):
        if mask is None or mask.any():
            found, confidence = tally.to_hops(label_blocks(read_file(recording.audio), options))
            truth = recording.truth(tally.labels, len(found))
            if recording.origin.is_dir():  # A folder names a clip's sound, and says nothing of its padding.
                truth[(found == tally.labels.index(SILENCE)) & (truth != found)] = UNLABELLED
            tally.add(truth if mask is None else np.where(mask[: len(truth)], truth, UNLABELLED), found, confidence)
    return tally.scores()


def _share(part: float, whole: float) -> float | None:
    return round(float(part / whole), 4) if whole else None
