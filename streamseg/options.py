"""The choices that decide a timeline's labels, and their defaults. This loads no heavy library, for `--help`."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Generic, TypeVar

DEFAULT_MODEL = "bdasvm"
SILENCE_DBFS = -60.0
PAD_S, MIN_GAP_S = 0.2, 0.5
"""For clips."""

_Model = TypeVar("_Model")
_Other = TypeVar("_Other")


class BackendName(StrEnum):
    BDASVM = "bdasvm"
    APE = "ape"


class FeaturesName(StrEnum):
    LEARNED = "learned"
    CLASSIC = "classic"
    TEXTURE = "texture"
    MFCC = "mfcc"
    CSF = "csf"


@dataclass(frozen=True)
class Options(Generic[_Model]):
    """`Options[Model]` can label audio. `Options[str]` names the model, and so can be sent to another process."""

    model: _Model
    channel: int | None = None
    """Counted from 1, like `track`. None is the mix."""
    track: int | None = None
    silence_dbfs: float = SILENCE_DBFS

    def with_model(self, model: _Other) -> "Options[_Other]":
        return Options(model, self.channel, self.track, self.silence_dbfs)
