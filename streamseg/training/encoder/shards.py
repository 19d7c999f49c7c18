"""The encoder's training set: one file for each hour of programmes, as 8-bit log mel bands with their labels."""

from pathlib import Path

import numpy as np

from streamseg.features.frames import FRAME_STATE, POWER_FLOOR
from streamseg.features.learned import log_mel
from streamseg.features.stage import new_state
from streamseg.files import replacing
from streamseg.training.mixer.library import Library
from streamseg.training.mixer.programme import PROGRAMMES_PER_HOUR, mix_programme
from streamseg.training.parallel import run_jobs

LOG_FLOOR = float(np.log(POWER_FLOOR))
LOG_STEP = 0.115
"""Half a decibel."""


def mix_shards(library: Library, folder: Path, hours: int, seed: int) -> list[Path]:
    """Mix the shards that `folder` does not have yet."""
    paths = [folder / f"{hour:04}.npz" for hour in range(hours)]
    missing = [(library, path, (seed, hour)) for hour, path in enumerate(paths) if not path.exists()]
    list(run_jobs("Mixing programmes", write_shard, missing))
    return paths


def write_shard(library: Library, path: Path, seed: tuple[int, ...]) -> None:
    rng = np.random.default_rng(seed)
    bands, targets = [], []
    for _ in range(PROGRAMMES_PER_HOUR):
        programme = mix_programme(library, rng)
        levels = (log_mel(programme.samples[None], new_state(FRAME_STATE, 1))[0] - LOG_FLOOR) / LOG_STEP
        bands.append(np.minimum(levels + 0.5, 255).astype(np.uint8))
        columns = programme.classes, programme.sounds, np.round(255 * programme.shares)
        targets.append(np.column_stack(columns).astype(np.uint8))
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, bands=bands, targets=targets)
