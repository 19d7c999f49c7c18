"""Label broadcast audio as speech, speech over music, speech over noise, music, noise or silence."""

from importlib import import_module
from typing import TYPE_CHECKING

from streamseg.errors import StreamsegError
from streamseg.version import __version__

if TYPE_CHECKING:
    from streamseg.api import Segmenter, segment
    from streamseg.batch.selection import Clip, select
    from streamseg.clips import classify
    from streamseg.model import load_model
    from streamseg.timeline.records import Gap, Span
    from streamseg.training.embedding import ApeEmbedding as ApeEmbedding  # Needs an extra, so not in `__all__`.

__all__ = [
    "Clip",
    "Gap",
    "Segmenter",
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
    "Clip": "batch.selection",
    "Gap": "timeline.records",
    "Segmenter": "api",
    "Span": "timeline.records",
    "classify": "clips",
    "load_model": "model",
    "segment": "api",
    "select": "batch.selection",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamseg' has no attribute {name!r}")
    return getattr(import_module(f"streamseg.{_HOMES[name]}"), name)
