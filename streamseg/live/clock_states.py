"""The states of a `Clock`, and every way from one to another. `clock.py` opens with the theory."""

from enum import Enum, auto


class State(Enum):
    CONNECTING = auto()
    """A connection's first audio is awaited, and nothing has failed."""
    DOWN = auto()
    """The same after a failure. The time that passes is given out as missing."""
    BURST = auto()
    """A connection's first audio is held, until it is known when it began."""
    ON_TIME = auto()
    """Audio is given out as it comes."""
    LATE = auto()
    """Audio is held, until it has caught up or has stopped gaining."""
    AHEAD = auto()
    """Audio is held, until its time has come."""
    REPLAYING = auto()
    """A recording's audio is given out as it comes, whatever the time."""


class Trigger(Enum):
    FIRST_AUDIO = auto()
    PLACED = auto()
    """The held audio has found its place."""
    FELL_BEHIND = auto()
    RAN_AHEAD = auto()
    IS_RECORDING = auto()
    INTERRUPTED = auto()
    """What follows does not join what came before, but the source has not failed."""
    FAILED = auto()


TRANSITIONS: dict[State, dict[Trigger, State]] = {
    State.CONNECTING: {
        Trigger.FIRST_AUDIO: State.BURST,
        Trigger.INTERRUPTED: State.CONNECTING,
        Trigger.FAILED: State.DOWN,
    },
    State.DOWN: {
        Trigger.FIRST_AUDIO: State.BURST,
        Trigger.INTERRUPTED: State.DOWN,
        Trigger.FAILED: State.DOWN,
    },
    State.BURST: {
        Trigger.PLACED: State.ON_TIME,
        Trigger.IS_RECORDING: State.REPLAYING,
    },
    State.ON_TIME: {
        Trigger.FELL_BEHIND: State.LATE,
        Trigger.RAN_AHEAD: State.AHEAD,
        Trigger.INTERRUPTED: State.CONNECTING,
        Trigger.FAILED: State.DOWN,
    },
    State.LATE: {
        Trigger.PLACED: State.ON_TIME,
    },
    State.AHEAD: {
        Trigger.PLACED: State.ON_TIME,
        Trigger.IS_RECORDING: State.REPLAYING,
    },
    State.REPLAYING: {
        Trigger.INTERRUPTED: State.CONNECTING,
        Trigger.FAILED: State.DOWN,
    },
}
"""No state that holds audio can be interrupted or fail: the audio must be placed first."""
