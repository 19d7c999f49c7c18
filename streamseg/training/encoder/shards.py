"""The encoder's training set: one file for each hour of programmes, as 8-bit log mel bands with their labels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from streamseg.features.frames import FRAME_STATE, POWER_FLOOR
from streamseg.features.learned import log_mel
from streamseg.features.stage import new_state
from streamseg.files import replacing
from streamseg.training.mixer.library import Library
from streamseg.training.mixer.programme import PROGRAMMES_PER_HOUR, mix_programme
from streamseg.training.parallel import run_jobs
from streamseg.training.stems import Stem

LOG_FLOOR = float(np.log(POWER_FLOOR))
LOG_STEP = 0.115
"""Half a decibel."""


def mix_shards(stems: Sequence[Stem], folder: Path, hours: int, seed: int) -> list[Path]:
    """Mix the shards that `folder` does not have yet, from the stems that are not held out."""
    paths = [folder / f"{hour:04}.npz" for hour in range(hours)]
    if missing := [(path, (seed, hour)) for hour, path in enumerate(paths) if not path.exists()]:
        library = Library([stem for stem in stems if not stem.held_out])
        list(run_jobs("Mixing programmes", write_shard, [(library, *job) for job in missing]))
    return paths


def write_shard(library: Library, path: Path, seed: tuple[int, ...]) -> None:
    rng = np.random.default_rng(seed)
    bands, classes, sounds = [], [], []
    for _ in range(PROGRAMMES_PER_HOUR):
        programme = mix_programme(library, rng)
        levels = (log_mel(programme.samples[None], new_state(FRAME_STATE, 1))[0] - LOG_FLOOR) / LOG_STEP
        bands.append(np.minimum(levels + 0.5, 255).astype(np.uint8))
        classes.append(programme.classes.astype(np.uint8))
        sounds.append(programme.sounds)
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, bands=bands, classes=classes, sounds=sounds)
