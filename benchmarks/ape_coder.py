"""Times the simplex coder beside SPAMS on one core, at the APE paper's size.

    python benchmarks/ape_coder.py FOLDER

FOLDER holds 15 or more recordings. Each fifteenth of them stands for one of the paper's 15 scenes, and gives 128
archetypes and 32 prototypes of its 60-dimensional MFCC frames. Frames of other recordings are then coded.
"""

import sys
import time
from pathlib import Path

import numpy as np
import spams
from threadpoolctl import threadpool_limits

from streamseg.api import read_vectors
from streamseg.backends.simplex import SimplexCoder
from streamseg.evaluation.folders import find_audio
from streamseg.features.mfcc import MfccFeatures
from streamseg.training.dictionary import Atoms, learn_dictionary

CLASSES, FRAMES, REPEATS = 15, 2048, 3


def frames_of(paths):
    clips = (read_vectors(path, MfccFeatures()) for path in paths)
    return np.concatenate([vectors[audible] for vectors, audible in clips]).reshape(-1, 60)


def main(folder):
    paths = find_audio([folder])
    train, test = frames_of(paths[1::2]), frames_of(paths[::8])
    classes = np.arange(len(train)) * CLASSES // len(train)
    atoms = learn_dictionary(train, classes, Atoms(128, 32, 0, whiten=False), seed=0).atoms.astype(np.float64)
    rows = np.random.default_rng(0).permutation(test)[:FRAMES].astype(np.float64)

    def theirs(dtype, **options):
        x, z = np.asfortranarray(rows.T, dtype), np.asfortranarray(atoms.T, dtype)
        return lambda: spams.decompSimplex(x, z, numThreads=1, **options).toarray().T

    coders = {
        "streamseg": lambda: SimplexCoder(atoms)(rows),
        "spams.decompSimplex": theirs(np.float64),
        "  with computeXtX": theirs(np.float64, computeXtX=True),
    }
    print(f"{len(rows)} frames of {rows.shape[1]} dimensions on {len(atoms)} atoms; best of {REPEATS}, CPU time")
    for name, code in coders.items():
        times = []
        for _ in range(REPEATS):
            start = time.process_time()
            codes = code()
            times.append(time.process_time() - start)
        objective = ((rows - codes @ atoms) ** 2).sum(axis=1).mean()
        print(f"{name:22}{1e6 * min(times) / len(rows):7.0f} us a frame   objective {objective:.6f}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main(Path(sys.argv[1]))
