"""Trains an APE model with one class for each folder of clips."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from streamseg.api import read_vectors
from streamseg.backends import Backend
from streamseg.errors import InputError
from streamseg.evaluation.folders import Warn
from streamseg.features.stage import FeatureSet
from streamseg.grid import HOPS_PER_S
from streamseg.model import Model
from streamseg.options import SILENCE_DBFS
from streamseg.progress import progress
from streamseg.timeline.labels import SILENCE, UNLABELLED
from streamseg.training.ape import EXCERPT_HOPS, FOR_CLIPS, ROW_STEP_HOPS, fit_ape
from streamseg.training.excerpts import HELD_OUT_SHARE, cut, excerpt, pick_excerpts, split_groups
from streamseg.training.rows import Recording

MAX_CLASSES = 200
MAX_FILES_PER_CLASS = 500
MIN_CLASS_S = 2.0


class HeldOut(NamedTuple):
    """How one class did."""

    recordings: int
    right: int


def train_from_clips(
    folders: Mapping[Path, Sequence[Path]],
    features: FeatureSet,
    *,
    name: str,
    seed: int,
    silence_dbfs: float = SILENCE_DBFS,
    warn: Warn,
    on_error: Callable[[InputError], None],
) -> tuple[Model, list[HeldOut]]:
    """The model of all the clips, and the scores of one that did not see a quarter of them."""
    _check_classes(list(folders))
    rng = np.random.default_rng(seed)
    chosen = {folder: _at_most(files, folder, rng, warn) for folder, files in folders.items()}
    recordings: list[Recording] = []
    with progress("Reading", sum(map(len, chosen.values()))) as advance:
        for index, (folder, files) in enumerate(chosen.items()):
            clips = []
            for path in files:
                try:
                    clip = read_clip(path, features, index, silence_dbfs)
                except InputError as error:
                    on_error(error)
                else:
                    if clip.audible.any():
                        clips.append(_shorten(clip, FOR_CLIPS.rows_per_class * ROW_STEP_HOPS // len(files), rng))
                    else:
                        warn(f"{path}: left out, since all of it is below {silence_dbfs:g} dBFS")
                advance()
            for clip in _enough(clips, folder, warn):
                recordings.append(replace(clip, group=len(recordings)))

    held_out, rest = split_groups(recordings, HELD_OUT_SHARE, rng)
    with progress("Training on three quarters", len(folders) + 1) as advance:
        trial = fit_clips(rest, features, seed=seed, on_class=advance)
    truth = np.array([one.classes.max() for one in held_out])
    right = truth[predict(trial, held_out) == truth]
    with progress("Training on everything", len(folders) + 1) as advance:
        backend = fit_clips(recordings, features, seed=seed, on_class=advance)
    scores = [HeldOut(int((truth == c).sum()), int((right == c).sum())) for c in range(len(folders))]
    return Model(name, tuple(folder.name for folder in folders), features, backend), scores


def read_clip(path: Path, features: FeatureSet, index: int, silence_dbfs: float = SILENCE_DBFS) -> Recording:
    vectors, audible = read_vectors(path, features, silence_dbfs)
    return Recording(vectors, audible, np.where(audible, index, UNLABELLED), 0)


def fit_clips(
    clips: Sequence[Recording], features: FeatureSet, *, seed: int, on_class: Callable[[], object] = lambda: None
) -> Backend:
    return fit_ape(clips, FOR_CLIPS, frames=getattr(features, "frames", 1), seed=seed, on_class=on_class)


def predict(backend: Backend, clips: Sequence[Recording]) -> list[int]:
    codes = np.stack([backend.encode(clip.vectors[clip.audible]).mean(axis=0) for clip in clips])
    return [int(row.argmax()) for row in backend.probabilities(codes)]


def _check_classes(folders: list[Path]) -> None:
    if not 2 <= len(folders) <= MAX_CLASSES:
        raise InputError(f"{folders[0].parent}: needs 2 to {MAX_CLASSES} class folders with audio, not {len(folders)}")
    for folder in folders:
        if folder.name == SILENCE:
            raise InputError(f"{folder}: silence is decided by level, not learned; rename or remove this folder")


def _at_most(files: Sequence[Path], folder: Path, rng: np.random.Generator, warn: Warn) -> Sequence[Path]:
    if len(files) <= MAX_FILES_PER_CLASS:
        return files
    warn(f"{folder}: using {MAX_FILES_PER_CLASS} of its {len(files)} files, chosen at random")
    return [files[index] for index in sorted(rng.choice(len(files), MAX_FILES_PER_CLASS, replace=False))]


def _shorten(clip: Recording, hops: int, rng: np.random.Generator) -> Recording:
    """Excerpts end to end, so that memory does not grow with hours of audio."""
    parts = pick_excerpts([clip], EXCERPT_HOPS, hops, rng)
    classes = np.concatenate([part.classes for part in parts])
    return Recording(np.concatenate([part.vectors for part in parts]), classes != UNLABELLED, classes, clip.group)


def _enough(clips: list[Recording], folder: Path, warn: Warn) -> list[Recording]:
    """At least two recordings, so that the class can be both learned and scored."""
    heard_s = sum(int(clip.audible.sum()) for clip in clips) / HOPS_PER_S
    if heard_s < MIN_CLASS_S:
        raise InputError(
            f"{folder}: too little audio for a class: {heard_s:g} s of sound, and it needs {MIN_CLASS_S:g} s"
        )
    if len(clips) > 1:
        return clips
    warn(f"{folder}: has one recording, so its score is on a held-out part of that, and likely too high")
    heard = excerpt(clips[0], clips[0].audible)
    return cut(heard, len(heard.classes) // 4)
