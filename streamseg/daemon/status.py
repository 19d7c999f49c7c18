"""What is on each source now, for threads other than the audio loop.

The loop replaces the whole mapping and never changes one that it has published, so readers need no lock and cannot
hold the loop up. Times are seconds since 1970, UTC. Nothing here holds a secret.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

ENDED = "ended"
"""A replayed file is over, which is no fault."""


class ActiveAlarm(NamedTuple):
    name: str
    since_utc: float


class Unstored(NamedTuple):
    """A span or a gap that is still open."""

    start_utc: float
    end_utc: float
    gap: bool
    name: str
    """The label, or the gap's reason."""


@dataclass(frozen=True, slots=True)
class Totals:
    """Counted since the source was added."""

    label_s: Mapping[str, float] = field(default_factory=dict)
    gaps: Mapping[str, int] = field(default_factory=dict)
    """By reason, like `gap_s`."""
    gap_s: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class SourceStatus:
    name: str
    folder: Path
    """Holds `<UTC date>.jsonl`."""
    up: bool = False
    reason: str | None = None
    """Why the source is down: the reason of its gap, or `ENDED`. None while it is up, and during the first attempt."""
    label: str | None = None
    """None while the source is down, and for the first 2 s after that."""
    level_dbfs: float | None = None
    title: str | None = None
    lag_s: float = 0.0
    """How long the newest audio took from its reader through the engine."""
    alarms: tuple[ActiveAlarm, ...] = ()
    open_since_utc: float | None = None
    """Where the stored spans and gaps end."""
    alarm_names: tuple[str, ...] = ()
    """Every alarm that can trip."""
    totals: Totals = Totals()
    detail: str | None = None
    """Why the source is down, in the log's words."""
    heard_until_utc: float | None = None
    """Where the audio that has arrived ends."""
    open_label: str | None = None
    """Like `label`, but it stays when the source goes down, until its span is stored."""

    def unstored(self, now_utc: float) -> list[Unstored]:
        """What follows the stored spans and gaps: the open span, and the time since the source went down."""
        found: list[Unstored] = []
        if start_utc := self.open_since_utc:
            if label := self.open_label or self.label:
                found.append(Unstored(start_utc, max(start_utc, self.heard_until_utc or now_utc), False, label))
                start_utc = found[0].end_utc
            if self.reason:
                found.append(Unstored(start_utc, max(start_utc, now_utc), True, self.reason))
        return found


class DaemonStatus:
    """The audio loop's latest word on every source and on itself: all that the web server knows of it."""

    def __init__(self) -> None:
        self.sources: Mapping[str, SourceStatus] = {}
        """By name, in the order of the configuration."""
        self.problems: tuple[str, ...] = ()
        """What is wrong with the daemon itself, such as a full disk, in sentences."""
        self.reload_error: str | None = None
        """Why the last reload was refused. The old configuration works on, so this is not among the `problems`."""
        self._published_at = time.monotonic()

    def publish(self, sources: Mapping[str, SourceStatus], problems: tuple[str, ...] = ()) -> None:
        self.sources, self.problems, self._published_at = sources, problems, time.monotonic()

    @property
    def age_s(self) -> float:
        """Time since the loop last published, which it does twice a second unless it is stuck."""
        return time.monotonic() - self._published_at
