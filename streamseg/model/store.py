"""The model file: a zip of `model.json` and `.npy` arrays. It is data only, and stands alone (docs/training.md)."""

import hashlib
import io
import json
import zipfile
from collections.abc import Callable
from os import PathLike
from pathlib import Path

import numpy as np

from streamseg.backends import Backend
from streamseg.backends.ape import Ape
from streamseg.backends.bdasvm import Bdasvm
from streamseg.errors import ModelError
from streamseg.features.classic import ClassicFeatures
from streamseg.features.learned import LearnedFeatures
from streamseg.features.mfcc import MfccFeatures
from streamseg.features.recording import whole_vectors
from streamseg.features.stage import Arrays, FeatureSet
from streamseg.features.superframes import SuperFrames
from streamseg.features.texture import TextureFeatures
from streamseg.files import replacing
from streamseg.grid import HOP_SAMPLES, Audio
from streamseg.model.model import Model
from streamseg.options import DEFAULT_MODEL, BackendName, FeaturesName

FORMAT = 1
MAX_MODEL_BYTES = 1 << 30

_SIGNATURE, _SIGNATURE_REACH = b'"streamseg_model"', 100
"""The header comes first and is not compressed, so even a file that was cut short shows what it was."""

_PACKAGE = Path(__file__).parents[1]
SHIPPED_FOLDER = _PACKAGE / "models" if (_PACKAGE / "models").is_dir() else _PACKAGE.parent / "models"

FEATURE_SETS: dict[str, Callable[..., FeatureSet]] = {
    FeaturesName.CLASSIC: ClassicFeatures,
    FeaturesName.LEARNED: LearnedFeatures,
    FeaturesName.MFCC: MfccFeatures,
    FeaturesName.CSF: SuperFrames,
    FeaturesName.TEXTURE: TextureFeatures,
}
_BACKENDS: dict[str, Callable[..., Backend]] = {BackendName.BDASVM: Bdasvm, BackendName.APE: Ape}


def load_model(name: str | PathLike[str] = DEFAULT_MODEL) -> Model:
    """Load a shipped model by its name, or any model by its path."""
    shipped = {path.stem: path for path in sorted(SHIPPED_FOLDER.glob("*.model"))}
    path = shipped.get(name, Path(name)) if isinstance(name, str) else Path(name)
    try:
        with path.open("rb") as file:
            if _SIGNATURE not in file.read(_SIGNATURE_REACH) and not zipfile.is_zipfile(file):
                raise ModelError(f"{path}: not a streamseg model")
        with zipfile.ZipFile(path) as archive:
            return _read(archive, path)
    except FileNotFoundError:
        raise ModelError(f"{path}: no such model file; the shipped models are {', '.join(shipped)}") from None
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror or error}") from None
    except ModelError:
        raise
    except Exception as error:  # zipfile, zlib, numpy and onnxruntime each raise their own kinds.
        cause = str(error).partition("\n")[0]
        raise ModelError(f"{path}: damaged ({cause})") from None


def save_model(model: Model, path: Path) -> None:
    """Write the file whole or not at all. The same model always gives the same bytes."""
    header = {
        "streamseg_model": FORMAT,
        "name": model.name,
        "classes": model.classes,
        "features": model.features.kind,
        "backend": model.backend.kind,
        "switch_penalty": model.switch_penalty,
        "confidence_curve": model.confidence_curve,
    }
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(header, indent=1))
        for part, arrays in (("features", model.features.arrays()), ("backend", model.backend.arrays())):
            for name, array in arrays.items():
                buffer = io.BytesIO()
                np.save(buffer, array, allow_pickle=False)
                archive.writestr(zipfile.ZipInfo(f"{part}/{name}.npy"), buffer.getvalue(), zipfile.ZIP_DEFLATED)


def _read(archive: zipfile.ZipFile, path: Path) -> Model:
    if sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES:
        raise ModelError(f"{path}: unpacks to more than the limit of {MAX_MODEL_BYTES >> 30} GiB")
    header = json.loads(archive.read("model.json")) if "model.json" in archive.namelist() else {}
    if "streamseg_model" not in header:
        raise ModelError(f"{path}: not a streamseg model")
    if (
        header["streamseg_model"] > FORMAT
        or header["features"] not in FEATURE_SETS
        or header["backend"] not in _BACKENDS
    ):
        raise ModelError(f"{path}: made by a newer release of streamseg; upgrade to use it")
    probabilities, shares = header["confidence_curve"]
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    model = Model(
        name=header["name"],
        classes=tuple(header["classes"]),
        features=FEATURE_SETS[header["features"]](**_arrays(archive, "features")),
        backend=_BACKENDS[header["backend"]](**_arrays(archive, "backend")),
        switch_penalty=float(header["switch_penalty"]),
        confidence_curve=(tuple(probabilities), tuple(shares)),
        hash=digest[:8],
    )
    _try_out(model)
    return model


def _arrays(archive: zipfile.ZipFile, part: str) -> Arrays:
    names = [name for name in archive.namelist() if name.startswith(f"{part}/")]
    return {Path(name).stem: np.load(io.BytesIO(archive.read(name)), allow_pickle=False) for name in names}


def _try_out(model: Model) -> None:
    """Make parts that do not fit each other fail now, with the file's name, and not in the middle of a run."""
    if not all(isinstance(name, str) for name in (model.name, *model.classes)):
        raise ValueError("a name in it is not text")
    if not (0 <= model.switch_penalty < np.inf and 0 <= np.interp(0.5, *model.confidence_curve) <= 1):
        raise ValueError("its switch penalty or confidence curve is out of range")
    vectors = whole_vectors([Audio.from_mono(np.zeros(HOP_SAMPLES, np.float32))], model.features)[0]
    probabilities = model.backend.probabilities(model.backend.encode(vectors))
    if probabilities.shape != (1, len(model.classes)) or not np.isfinite(probabilities).all():
        raise ValueError("its back end does not give one probability for each class")
