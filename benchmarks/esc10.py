"""The APE paper's comparison, on the five official folds of ESC-10.

    python benchmarks/esc10.py MANIFEST [FRONT_END...]

MANIFEST is a stem manifest whose `esc10` rows have a `category`; a file name starts with its fold.
"""

import csv
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from streamseg.model import load_model
from streamseg.model.store import FEATURE_SETS
from streamseg.training.embedding import ApeEmbedding
from streamseg.training.from_clips import fit_clips, predict, read_clip

PUBLISHED = {"locality": 0, "whiten": False, "class_totals": False}


def frames_and_classes(clips, features):
    width = features.width // getattr(features, "frames", 1)
    frames = [clip.vectors[clip.audible].reshape(-1, width) for clip in clips]
    return frames, np.array([clip.classes.max() for clip in clips])


def product(train, test, features):
    return predict(fit_clips(train, features, seed=0), test)


def embedding(train, test, features, *, forest_share=None, **options):
    frames, classes = frames_and_classes(train, features)
    for_atoms, for_forest, atom_classes, forest_classes = frames, frames, classes, classes
    if forest_share:
        split = train_test_split(frames, classes, test_size=forest_share, stratify=classes, random_state=0)
        for_atoms, for_forest, atom_classes, forest_classes = split
    embed = ApeEmbedding(random_state=0, **options).fit(for_atoms, atom_classes).transform
    forest = RandomForestClassifier(100, random_state=0).fit(embed(for_forest), forest_classes)
    return forest.predict(embed(frames_and_classes(test, features)[0]))


def gmm(train, test, features):
    """The better of two usual shapes, judged on the test fold, which flatters this baseline."""
    frames, classes = frames_and_classes(train, features)
    by_class = [np.vstack([frames[at] for at in np.flatnonzero(classes == c)]) for c in np.unique(classes)]
    clips, truth = frames_and_classes(test, features)
    guesses = []
    for count, shape in ((16, "diag"), (1, "full")):
        mixture = partial(GaussianMixture, count, covariance_type=shape, reg_covar=1e-3, max_iter=50, random_state=0)
        mixtures = [mixture().fit(rows.astype(np.float64)) for rows in by_class]
        guesses.append([np.argmax([one.score(clip) for one in mixtures]) for clip in clips])
    return max(guesses, key=lambda guess: np.sum(guess == truth))


def linear(train, test, features):
    """What the front end gives with no dictionary at all."""
    (frames, classes), (new, _) = frames_and_classes(train, features), frames_and_classes(test, features)
    known, unknown = ([np.append(clip.mean(axis=0), clip.std(axis=0)) for clip in clips] for clips in (frames, new))
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=500)).fit(known, classes).predict(unknown)


METHODS = {
    "streamseg train": product,
    "ApeEmbedding, forest on clip means": embedding,
    "  archetypes alone": partial(embedding, prototypes=0),
    "  atoms from 75%, forest from 25%": partial(embedding, forest_share=0.25),
    "APE as published": partial(embedding, **PUBLISHED),
    "  archetypes alone, as published": partial(embedding, prototypes=0, **PUBLISHED),
    "a GMM per class": gmm,
    "logistic, on mean and deviation": linear,
}
COMPARED_ON = ("mfcc", "texture")


def main(manifest, kinds):
    with manifest.open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["set"] == "esc10"]
    classes = np.unique([row["category"] for row in rows], return_inverse=True)[1]
    folds = np.array([Path(row["path"]).name[0] for row in rows])
    for kind in kinds or FEATURE_SETS:
        features = load_model().features if kind == "learned" else FEATURE_SETS[kind]()
        clips = [read_clip(manifest.parent / row["path"], features, c) for row, c in zip(rows, classes, strict=True)]
        for name, method in list(METHODS.items())[: None if kind in COMPARED_ON else 1]:
            right = []
            for fold in np.unique(folds):
                train, test = ([clips[at] for at in np.flatnonzero(side)] for side in (folds != fold, folds == fold))
                right.append(method(train, test, features) == classes[folds == fold])
            by_fold = " ".join(f"{100 * fold.mean():.0f}" for fold in right)
            print(f"{kind:9}{name:38}{100 * np.concatenate(right).mean():5.1f}%   folds: {by_fold}", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        main(Path(sys.argv[1]), sys.argv[2:])
