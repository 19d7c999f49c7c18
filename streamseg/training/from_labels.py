"""Adapts a shipped model to one station, from audio with label files."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from streamseg.api import read_vectors
from streamseg.errors import InputError
from streamseg.evaluation.folders import Labelled, Warn
from streamseg.evaluation.tally import Scores, evaluate
from streamseg.grid import HOPS_PER_S
from streamseg.model import Model
from streamseg.options import Options
from streamseg.progress import progress
from streamseg.timeline.labels import CLASSES, LABELS, UNLABELLED
from streamseg.training.excerpts import HELD_OUT_SHARE, excerpt, split_groups
from streamseg.training.fit import fit_backend
from streamseg.training.rehearsal import load_rehearsal
from streamseg.training.rows import Recording

MIN_TOTAL_S = 20
MIN_CLASS_S = 5
PART_HOPS = 30 * HOPS_PER_S
MIN_PARTS = 12
CALIBRATION_SHARE = 0.2
STATION_WEIGHT = 1.0
"""The station's audio is repeated until it weighs about this much against the rehearsal rows..."""
MAX_REPEATS = 8
"""...but a minute or two must not outweigh what the shipped model learned from hours."""


def train_from_labels(
    labelled: Sequence[Labelled], options: Options[Model], *, name: str, seed: int, warn: Warn
) -> tuple[Model, dict[str, Scores]]:
    """The model of all the audio, and how the chosen model and one that did not see a quarter of it do there."""
    base = options.model
    rehearsal = load_rehearsal(base.features)
    recordings = []
    with progress("Reading", len(labelled)) as advance:
        for one in labelled:
            vectors, audible = read_vectors(one.audio, base.features, options.silence_dbfs)
            truth = one.truth(LABELS, len(vectors))
            recordings.append(
                Recording(vectors, audible, np.where(audible & (truth < len(CLASSES)), truth, UNLABELLED), 0)
            )
            advance()
    _check_amounts(labelled, recordings, warn)

    # Each hop belongs to a part, which is learned or held out as a whole.
    part_hops = min(PART_HOPS, sum(int((one.classes != UNLABELLED).sum()) for one in recordings) // MIN_PARTS)
    parts, groups, first = [], [], 1 + max(one.group for one in rehearsal)
    for whole in recordings:
        groups.append(first + np.arange(len(whole.classes)) // part_hops)
        for group, at in enumerate(range(0, len(whole.classes), part_hops), first):
            parts.append(replace(excerpt(whole, slice(at, at + part_hops)), group=group))
        first = groups[-1][-1] + 1
    parts = [part for part in parts if (part.classes != UNLABELLED).any()]
    held_out, rest = split_groups(parts, HELD_OUT_SHARE, np.random.default_rng(seed))

    with progress("Training on three quarters", len(CLASSES) + 1) as advance:
        trial = adapt(base, rest, rehearsal, seed=seed, on_step=advance)
        masks = [np.isin(hops, [part.group for part in held_out]) for hops in groups]
        scores = {
            title: evaluate(options.with_model(model), labelled, masks)
            for title, model in (("old", base), ("new", trial))
        }
    with progress("Training on everything", len(CLASSES) + 1) as advance:
        return replace(adapt(base, parts, rehearsal, seed=seed, on_step=advance), name=name), scores


def adapt(
    base: Model,
    station: Sequence[Recording],
    rehearsal: Sequence[Recording],
    *,
    seed: int,
    on_step: Callable[[], object] = lambda: None,
) -> Model:
    """`base` with a new back end of the same kind. The two sets of recordings must not share a group."""
    rng = np.random.default_rng(seed)
    hops = [sum(int((one.classes != UNLABELLED).sum()) for one in part) for part in (rehearsal, station)]
    repeats = int(np.clip(round(STATION_WEIGHT * hops[0] / hops[1]), 1, MAX_REPEATS))
    train = [*rehearsal, *list(station) * repeats]
    calibration: list[Recording] = []
    if base.backend.kind == "bdasvm":
        calibration, train = split_groups(train, CALIBRATION_SHARE, rng)
    backend = fit_backend(base.backend.kind, train, calibration, seed=seed, on_step=on_step)
    return replace(base, backend=backend, hash="")


def _check_amounts(labelled: Sequence[Labelled], recordings: Sequence[Recording], warn: Warn) -> None:
    seconds = np.array([[(one.classes == c).sum() for one in recordings] for c in range(len(CLASSES))]) / HOPS_PER_S
    if seconds.sum() < MIN_TOTAL_S:
        raise InputError(
            f"{labelled[0].origin}: too little audio to train on: {seconds.sum():.1f} s of labelled sound in all, "
            f"and it needs {MIN_TOTAL_S} s"
        )
    for label, amounts in zip(CLASSES, seconds, strict=True):
        if 0 < amounts.sum() < MIN_CLASS_S:
            warn(
                f"{labelled[amounts.argmax()].origin}: too little audio of {label} ({amounts.sum():.1f} s in all, "
                f"under {MIN_CLASS_S} s), so that class rests mostly on the shipped examples"
            )
