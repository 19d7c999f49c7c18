"""Trains a back end on programmes that are mixed from stems."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from streamseg.features.recording import whole_vectors
from streamseg.features.stage import FeatureSet
from streamseg.grid import Audio
from streamseg.model import Model
from streamseg.progress import progress
from streamseg.timeline.labels import CLASSES, UNLABELLED
from streamseg.training.calibration import calibrate_decoding
from streamseg.training.fit import fit_backend
from streamseg.training.mixer.library import Library
from streamseg.training.mixer.programme import PROGRAMMES_PER_HOUR, Programme, mix_programme
from streamseg.training.parallel import run_jobs
from streamseg.training.rows import Recording
from streamseg.training.stems import Stem, read_stems

PROGRAMMES_PER_JOB = 30
HELD_OUT_SHARE = 0.4
"""Hours mixed from held-out stems, for each hour of training."""


class Mixes(NamedTuple):
    train: list[Recording]
    held_out: list[Recording]


def train_from_stems(
    manifests: Sequence[Path], features: FeatureSet, backend: str, *, name: str, hours: float, seed: int
) -> Model:
    (mixes,) = mix_recordings(load_libraries(read_stems(manifests)), [features], hours, seed)
    return fit_model(name, features, backend, mixes, seed)


def fit_model(name: str, features: FeatureSet, backend: str, mixes: Mixes, seed: int) -> Model:
    with progress(f"Fitting {name}", 6) as advance:
        fitted = fit_backend(backend, mixes.train, mixes.held_out, seed=seed, on_step=advance)
        return calibrate_decoding(Model(name, CLASSES, features, fitted), mixes.held_out)


def load_libraries(stems: Sequence[Stem]) -> list[Library]:
    """The stems to train on, and those that are held out."""
    return [Library([stem for stem in stems if stem.held_out == side]) for side in (False, True)]


def mix_recordings(
    libraries: Sequence[Library], feature_sets: Sequence[FeatureSet], hours: float, seed: int
) -> list[Mixes]:
    """The same programmes as each feature set sees them."""
    train, held_out = libraries
    # The second number keeps these programmes apart from each other, and from the encoder's shards.
    for_training = record_programmes(train, feature_sets, hours, (seed, 1))
    return list(map(Mixes, for_training, record_programmes(held_out, feature_sets, hours * HELD_OUT_SHARE, (seed, 2))))


def record_programmes(
    library: Library, feature_sets: Sequence[FeatureSet], hours: float, seeds: tuple[int, int]
) -> list[list[Recording]]:
    results: list[list[Recording]] = [[] for _ in feature_sets]
    count = max(2, round(hours * PROGRAMMES_PER_HOUR / PROGRAMMES_PER_JOB))
    for programmes in run_jobs(
        "Mixing programmes", _mix, [(library, (seeds[0], job, seeds[1])) for job in range(count)]
    ):
        for features, recordings in zip(feature_sets, results, strict=True):
            recordings += [_record(one, features, group) for group, one in enumerate(programmes, len(recordings))]
    return results


def _mix(library: Library, seed: tuple[int, ...]) -> list[Programme]:
    rng = np.random.default_rng(seed)
    return [mix_programme(library, rng) for _ in range(PROGRAMMES_PER_JOB)]


def _record(programme: Programme, features: FeatureSet, group: int) -> Recording:
    vectors, audible = whole_vectors([Audio.from_mono(programme.samples)], features)
    return Recording(vectors, audible, np.where(audible, programme.classes, UNLABELLED), group)
