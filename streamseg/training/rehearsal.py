"""Labelled vectors that ship with the encoder, so that retraining keeps the classes that a user's audio lacks."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from streamseg.errors import ModelError
from streamseg.features.stage import FeatureSet
from streamseg.files import replacing
from streamseg.model import SHIPPED_FOLDER
from streamseg.training.excerpts import pick_excerpts
from streamseg.training.rows import Recording

REHEARSAL_PATH = SHIPPED_FOLDER / "rehearsal.npz"
EXCERPT_HOPS = 20
VALUES_PER_CLASS = 180_000
"""At one byte each, five classes stay under 1 MB."""


def save_rehearsal(
    recordings: Sequence[Recording], features: FeatureSet, path: Path = REHEARSAL_PATH, *, seed: int = 0
) -> None:
    """Keep short excerpts of `recordings`, which hold the vectors of `features`."""
    excerpts = pick_excerpts(recordings, EXCERPT_HOPS, VALUES_PER_CLASS // features.width, np.random.default_rng(seed))
    vectors = np.concatenate([one.vectors for one in excerpts])
    low, step = vectors.min(axis=0), np.maximum(np.ptp(vectors, axis=0) / 255, 1e-12)
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez_compressed(
            file,
            encoder=_fingerprint(features),
            low=low,
            step=step,
            levels=np.round((vectors - low) / step).astype(np.uint8),
            audible=np.concatenate([one.audible for one in excerpts]),
            classes=np.concatenate([one.classes for one in excerpts]).astype(np.int8),
            ends=np.cumsum([len(one.classes) for one in excerpts]),
            groups=np.unique([one.group for one in excerpts], return_inverse=True)[1],
        )


def load_rehearsal(features: FeatureSet, path: Path = REHEARSAL_PATH) -> list[Recording]:
    """The excerpts, with groups counted from 0."""
    with np.load(path) as stored:
        if stored["encoder"] != _fingerprint(features):
            raise ModelError(f"{path}: made with another encoder than the shipped model's; reinstall streamseg")
        arrays = stored["low"] + stored["step"] * stored["levels"], stored["audible"], stored["classes"].astype(np.intp)
        parts = [np.split(array, stored["ends"][:-1]) for array in arrays]
        return [Recording(*fields) for fields in zip(*parts, stored["groups"].tolist(), strict=True)]


def _fingerprint(features: FeatureSet) -> str:
    content = b"".join(array.tobytes() for _, array in sorted(features.arrays().items()))
    return hashlib.sha256(features.kind.encode() + content).hexdigest()
