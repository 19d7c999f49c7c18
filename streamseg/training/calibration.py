"""Sets a model's switch penalty and confidence curve, by running the engine's pipeline on held-out recordings."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import cast

import numpy as np
from sklearn.isotonic import IsotonicRegression

from streamseg.engine.pipeline import Hops, Pipeline
from streamseg.features.stage import FeatureSet, Shapes, State, new_state
from streamseg.grid import DELAY_HOPS, Floats
from streamseg.model import Model
from streamseg.options import SILENCE_DBFS
from streamseg.timeline.labels import UNLABELLED
from streamseg.training.rows import Recording

PENALTIES = (2.0, 3.0, 4.5, 6.0, 8.0, 11.0, 15.0)
STEADINESS_IS_WORTH = 0.004
"""The share of right hops that a steadier timeline may cost."""
CURVE_POINTS = 16


class _Replay:
    """A feature set whose input is its own vectors, computed earlier."""

    def __init__(self, features: FeatureSet) -> None:
        self.lookahead_hops = features.lookahead_hops
        self.state_shapes: Shapes = {}

    def __call__(self, vectors: Floats, state: State) -> Floats:
        return vectors


def calibrate_decoding(model: Model, held_out: Sequence[Recording]) -> Model:
    """Take the highest penalty that is about as accurate as the best, then map probability to the share right."""
    runs = {penalty: _label(replace(model, switch_penalty=penalty), held_out) for penalty in PENALTIES}
    truth = np.concatenate([one.classes for one in held_out])
    right = {penalty: np.concatenate([hops.labels[0] for hops in run]) == truth for penalty, run in runs.items()}
    known = truth != UNLABELLED
    best = max(hits[known].mean() for hits in right.values())
    penalty = max(penalty for penalty, hits in right.items() if hits[known].mean() >= best - STEADINESS_IS_WORTH)

    probability = np.concatenate([_span_means(hops) for hops in runs[penalty]])[known]
    bins = np.array_split(np.argsort(probability), CURVE_POINTS)
    means, shares = ([values[part].mean() for part in bins] for values in (probability, right[penalty][known]))
    shares = IsotonicRegression().fit_transform(means, shares)
    points, levels = ((0.0, *(round(float(value), 4) for value in values)) for values in (means, shares))
    return replace(model, switch_penalty=penalty, confidence_curve=(points, levels))


def _label(model: Model, recordings: Sequence[Recording]) -> list[Hops]:
    pipeline = Pipeline(replace(model, features=cast(FeatureSet, _Replay(model.features))), SILENCE_DBFS)
    late = model.features.lookahead_hops
    results = []
    for one in recordings:
        vectors = np.pad(one.vectors, ((late, DELAY_HOPS - late), (0, 0)), "edge")
        power = np.pad(one.audible, (0, DELAY_HOPS)).astype(np.float32)
        hops = pipeline(vectors[None], power[None], new_state(pipeline.state_shapes, 1))
        results.append(Hops._make(array[:, DELAY_HOPS:] for array in hops))
    return results


def _span_means(hops: Hops) -> Floats:
    """For each hop, the mean probability of its span."""
    edges = [0, *(np.flatnonzero(np.diff(hops.labels[0])) + 1), hops.labels.shape[1]]
    means = [hops.probability[0, start:stop].mean() for start, stop in pairwise(edges)]
    return np.repeat(np.array(means, np.float32), np.diff(edges))
