"""Label broadcast audio as speech, speech over music, speech over noise, music, noise or silence."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from streamseg.errors import StreamsegError
from streamseg.version import __version__

if TYPE_CHECKING:
    from streamseg.api import Segmenter, classify, segment
    from streamseg.cutting.finder import Clip
    from streamseg.cutting.selection import Selector, select
    from streamseg.model import load_model
    from streamseg.timeline.stretches import Gap, Span
    from streamseg.training.embedding import ApeEmbedding as ApeEmbedding  # Needs an extra, so not in `__all__`.

# onnxruntime's wheels report to Microsoft, and keep a device id in the home folder, unless this is set before they
# load. Worker processes inherit it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__all__ = [
    "Clip",
    "Gap",
    "Segmenter",
    "Selector",
    "Span",
    "StreamsegError",
    "__version__",
    "classify",
    "load_model",
    "segment",
    "select",
]

# Resolved on first use, so that `streamseg --help` does not wait for numpy and FFmpeg.
_HOMES = {
    "ApeEmbedding": "training.embedding",
    "Clip": "cutting.finder",
    "Gap": "timeline.stretches",
    "Segmenter": "api",
    "Selector": "cutting.selection",
    "Span": "timeline.stretches",
    "classify": "api",
    "load_model": "model",
    "segment": "api",
    "select": "cutting.selection",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamseg' has no attribute {name!r}")
    return getattr(import_module(f"streamseg.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    """Tools fetch every name that is listed, so one whose extra is not installed is left out."""
    return [*__all__, "ApeEmbedding"] if find_spec("sklearn") and find_spec("libsvm") else __all__
