"""The encoder's stock of takes: one file for each hour, as 8-bit log mel bands."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamseg.features.frames import FRAME_STATE, POWER_FLOOR
from streamseg.features.learned import log_mel
from streamseg.features.stage import new_state
from streamseg.files import replacing
from streamseg.grid import Bools, Floats
from streamseg.training.mixer.effects import gain
from streamseg.training.mixer.library import Library
from streamseg.training.mixer.takes import make_take
from streamseg.training.parallel import run_jobs

TAKE_HOPS = 140
TAKES_PER_HOUR = {
    "talk": 70,
    "hall": 12,
    "words": 8,
    "events": 4,
    "music": 27,
    "song": 38,
    "singer": 24,
    "player": 9,
    "noise": 63,
    "room": 1,
    "line": 1,
}
STORED_DB = -20
LOG_STEP = 0.115
"""Half a decibel."""


@dataclass(frozen=True)
class Stock:
    levels: NDArray[np.uint8]
    """`(takes, frames, bands)`, in steps of `LOG_STEP` above the floor."""
    sounding: Bools
    sorts: NDArray[np.str_]


def mix_shards(library: Library, folder: Path, hours: int, seed: int) -> list[Path]:
    """Mix the shards that `folder` does not have yet."""
    paths = [folder / f"takes-{hour:04}.npz" for hour in range(hours)]
    missing = [(library, path, (seed, hour)) for hour, path in enumerate(paths) if not path.exists()]
    list(run_jobs("Making takes", write_shard, missing))
    return paths


def write_shard(library: Library, path: Path, seed: tuple[int, ...]) -> None:
    rng = np.random.default_rng(seed)
    sorts = np.repeat(list(TAKES_PER_HOUR), list(TAKES_PER_HOUR.values()))
    levels, sounding = [], []
    for sort in sorts:
        take = make_take(library, rng, sort, TAKE_HOPS)
        steps = (log_bands(take.samples * gain(STORED_DB)) - np.log(POWER_FLOOR)) / LOG_STEP
        levels.append(np.minimum(steps + 0.5, 255).astype(np.uint8))
        sounding.append(take.sounding)
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, levels=levels, sounding=sounding, sorts=sorts)


def load_shards(paths: Sequence[Path]) -> Stock:
    def read(path: Path, name: str) -> NDArray[Any]:
        with np.load(path) as shard:
            return np.asarray(shard[name])

    return Stock(*(np.concatenate([read(path, name) for path in paths]) for name in ("levels", "sounding", "sorts")))


def log_bands(samples: Floats) -> Floats:
    return np.asarray(log_mel(samples[None], new_state(FRAME_STATE, 1))[0])
