"""What an input tells about its source, in order. Times named `at` are those of `time.monotonic`."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import Any

import numpy as np

from streamseg.errors import InputError
from streamseg.grid import Audio, Block


class Reason(StrEnum):
    """The `reason` of a gap."""

    CONNECTING = "connecting"
    REFUSED = "refused"
    UNREACHABLE = "unreachable"
    TLS_ERROR = "tls_error"
    HTTP_ERROR = "http_error"
    BAD_PLAYLIST = "bad_playlist"
    DISCONNECTED = "disconnected"
    STALLED = "stalled"
    NO_AUDIO = "no_audio"
    NO_DEVICE = "no_device"
    UNREADABLE = "unreadable"
    CRASHED = "crashed"
    OVERRUN = "overrun"
    DECODE_ERROR = "decode_error"
    CLOCK_STEP = "clock_step"
    NOT_RUNNING = "not_running"


class Outage(InputError):
    """Raised by a reader that cannot go on."""

    retry_after_s = 0.0
    """How long the server has asked to be left alone."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class Timing(Enum):
    RECORDED = auto()
    """Its samples are its only clock."""
    LIVE = auto()
    """The newest sample is the present."""
    PIPED = auto()
    """Either of these; the pace at which it starts tells which."""


@dataclass(frozen=True, slots=True)
class Opened:
    """What follows is not continuous with what came before."""

    timing: Timing
    jitter_s: float = 1.0
    """How late live audio may come without any being lost."""


@dataclass(frozen=True, slots=True)
class Arrival:
    block: Block
    at: float

    def __reduce__(self) -> tuple[Any, ...]:
        """Thousands leave a worker each second, and small arrays pickle several times slower than their bytes."""
        if isinstance(block := self.block, Audio):
            return _unpickle_audio, (block.samples.tobytes(), block.power.tobytes(), block.faults.tobytes(), self.at)
        return Arrival, (block, self.at)


def _unpickle_audio(samples: bytes, power: bytes, faults: bytes, at: float) -> Arrival:
    arrays = np.frombuffer(samples, np.float32), np.frombuffer(power, np.float32), np.frombuffer(faults, np.uint8)
    return Arrival(Audio(*arrays), at)


@dataclass(frozen=True, slots=True)
class Dated:
    """The source's own date for the next sample."""

    utc_s: float


@dataclass(frozen=True, slots=True)
class Title:
    text: str


@dataclass(frozen=True, slots=True)
class Notice:
    """A sentence for people about audio that the timeline leaves out."""

    text: str


@dataclass(frozen=True, slots=True)
class Paused:
    """This host has just gone on after standing still."""

    at: float


@dataclass(frozen=True, slots=True)
class Down:
    """An attempt has failed. With `Reason.OVERRUN` that was our fault, and the source is not down."""

    reason: Reason
    detail: str
    """One line for people, without secrets."""
    at: float


@dataclass(frozen=True, slots=True)
class Ended:
    """A recording or standard input is over. Nothing follows."""


InputEvent = Opened | Arrival | Dated | Title | Notice | Paused | Down | Ended
