"""Rebuilds the encoder and the shipped models. Each stage keeps its work, so a second run resumes."""

import json
from collections.abc import Sequence
from pathlib import Path

from joblib import Memory

from streamseg.errors import UsageError
from streamseg.features.classic import ClassicFeatures
from streamseg.features.stage import FeatureSet
from streamseg.model import save_model
from streamseg.training.encoder.export import export
from streamseg.training.encoder.fit import Recipe, fit_encoder
from streamseg.training.encoder.network import Shape
from streamseg.training.encoder.shards import TAKES_PER_HOUR, load_shards, mix_shards
from streamseg.training.from_stems import fit_model, load_libraries, mix_recordings
from streamseg.training.mixer.library import Library
from streamseg.training.rehearsal import REHEARSAL_PATH, save_rehearsal
from streamseg.training.stems import read_stems
from streamseg.training.supply.public import gather_public_stems
from streamseg.training.supply.songs import make_song_stems

BACKEND_HOURS = 10


def build_models(
    manifests: Sequence[Path], work: Path, output: Path, *, public: bool, hours: int, steps: int, seed: int
) -> None:
    read_stems(manifests)  # A bad manifest should fail before the downloads.
    paths = [str(path.resolve()) for path in manifests]
    _claim(work, {"stems": paths, "public": public, "seed": seed, "takes": TAKES_PER_HOUR})
    if public:
        manifests = [*manifests, gather_public_stems(work / "public", seed)]
    stems = read_stems([*manifests, make_song_stems(read_stems(manifests), work / "songs", seed)])
    libraries = Memory(work, mmap_mode="r", verbose=0).cache(load_libraries)(stems)
    shards = mix_shards(libraries[0], work / "shards", hours, seed)
    encoder = fit_encoder(load_shards(shards), Shape(), Recipe(steps, seed=seed), work / f"encoder-{hours}h-{steps}.pt")
    fit_shipped(libraries, export(encoder), output, min(hours, BACKEND_HOURS), seed)


def fit_shipped(libraries: Sequence[Library], learned: FeatureSet, output: Path, hours: float, seed: int) -> None:
    classic = ClassicFeatures()
    for_learned, for_classic = mix_recordings(libraries, (learned, classic), hours, seed)
    models = [
        fit_model("bdasvm", learned, "bdasvm", for_learned, seed),
        fit_model("bdasvm-classic", classic, "bdasvm", for_classic, seed),
        fit_model("ape", learned, "ape", for_learned, seed),
    ]
    for model in models:
        save_model(model, output / f"{model.name}.model")
    save_rehearsal(for_learned.train, learned, output / REHEARSAL_PATH.name, seed=seed)


def _claim(work: Path, settings: dict[str, object]) -> None:
    """Refuse to resume from work that was made from other stems, other sorts of take or another seed."""
    record = work / "settings.json"
    if record.exists() and json.loads(record.read_text(encoding="utf-8")) != settings:
        raise UsageError(
            f"{work}: holds a build with other stems, other takes or another seed (see {record.name}); use a new folder"
        )
    work.mkdir(parents=True, exist_ok=True)
    record.write_text(json.dumps(settings), encoding="utf-8")
