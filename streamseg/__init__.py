"""Label broadcast audio as speech, speech over music, speech over noise, music, noise or silence."""

from importlib import import_module
from typing import TYPE_CHECKING

from streamseg.errors import StreamsegError
from streamseg.version import __version__

if TYPE_CHECKING:
    from streamseg.api import Segmenter, segment
    from streamseg.model import load_model
    from streamseg.timeline.records import Gap, Span

__all__ = ["Gap", "Segmenter", "Span", "StreamsegError", "__version__", "load_model", "segment"]

# Resolved on first use, so that `streamseg --help` does not wait for numpy and FFmpeg.
_HOMES = {
    "Gap": "timeline.records",
    "Segmenter": "api",
    "Span": "timeline.records",
    "load_model": "model",
    "segment": "api",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'streamseg' has no attribute {name!r}")
    return getattr(import_module(f"streamseg.{_HOMES[name]}"), name)
