"""Decides when one source's alarms trip and clear. It has no clock and does no I/O: durations go in, changes come out.

Audio conditions count seconds of audio, so they stand still during a gap and go on after it.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from streamseg.daemon.status import ActiveAlarm
from streamseg.grid import HOPS_PER_S, StereoFault, to_power
from streamseg.options import SILENCE_DBFS
from streamseg.timeline.records import CLEARED, TRIPPED, AlarmRecord

CONDITIONS = ("below", "labels", "down", "leg_dead", "out_of_phase")
CLICK_S = 0.5
"""Sound that is shorter than this does not interrupt a low level."""
BLIP_S = 2.0
"""The same for a label or a stereo fault. It is also the longest relapse, such as a pause, that recovery forgives."""
_ROUNDING_S = 1e-6
_AUDIBLE_POWER = to_power(SILENCE_DBFS)
_FAULTS = {"leg_dead": {StereoFault.LEFT_DEAD, StereoFault.RIGHT_DEAD}, "out_of_phase": {StereoFault.OUT_OF_PHASE}}


@dataclass(frozen=True)
class Rule:
    """An alarm trips when any of its conditions has lasted long enough, and clears when none has held for a while."""

    trip_s: Mapping[str, float]
    """For one or more of `CONDITIONS`."""
    clear_s: float
    below_dbfs: float = SILENCE_DBFS
    labels: tuple[str, ...] = ()

    def describe(self, condition: str) -> str:
        what = {
            "below": f"level below {self.below_dbfs:g} dBFS",
            "labels": " or ".join(self.labels),
            "down": "source down or flapping",
            "leg_dead": "one stereo leg dead",
            "out_of_phase": "stereo legs out of phase",
        }
        return f"{what[condition]} for {self.trip_s[condition]:g} s"


class AlarmChange(NamedTuple):
    alarm: str
    state: str
    utc: float
    since_utc: float
    """When the condition began."""
    message: str

    def record(self, source: str, start_s: float | None = None) -> AlarmRecord:
        return AlarmRecord(source, self.alarm, self.state, self.message, self.utc, self.since_utc, start_s)


class _Timer:
    """How long a condition has held, or has not. Contrary evidence must outweigh the rest by a margin to flip it."""

    __slots__ = ("_doubt_s", "_margins_s", "_patience", "holds", "lasted_s")

    def __init__(self, condition: str, rule: Rule) -> None:
        self.holds, self.lasted_s, self._doubt_s = False, 0.0, 0.0
        if condition == "down":  # Any outage counts, and only an unbroken recovery ends it: flapping is being down.
            self._margins_s, self._patience = (0.0, rule.clear_s), math.inf
        else:
            to_start, to_end = BLIP_S, CLICK_S if condition == "below" else BLIP_S
            self._margins_s, self._patience = (min(to_start, rule.trip_s[condition]), min(to_end, rule.clear_s)), 1.0

    def add(self, holds: bool, seconds: float) -> None:
        self.lasted_s += seconds
        if holds == self.holds:
            self._doubt_s = self._doubt_s and max(0.0, self._doubt_s - self._patience * seconds)
        else:
            self._doubt_s += seconds
            if self._doubt_s >= self._margins_s[self.holds] - _ROUNDING_S:
                self.holds, self.lasted_s, self._doubt_s = holds, self._doubt_s, 0.0

    def has_lasted(self, seconds: float) -> bool:
        return not self._doubt_s and self.lasted_s >= seconds - _ROUNDING_S


class _Alarm:
    def __init__(self, name: str, rule: Rule, saved: Mapping[str, Any]) -> None:
        self.name, self.rule = name, rule
        self.since_utc: float | None = saved.get("since_utc")
        """None unless the alarm has tripped."""
        self.timers = {condition: _Timer(condition, rule) for condition in rule.trip_s}
        self.causes = {condition for condition in saved.get("causes", ()) if condition in self.timers}
        self.below_power = to_power(rule.below_dbfs)
        for condition, lasted_s in saved.get("lasted_s", {}).items():
            if timer := self.timers.get(condition):
                timer.holds, timer.lasted_s = True, lasted_s

    def add(self, condition: str, holds: bool, seconds: float, end_utc: float) -> AlarmChange | None:
        timer, trip_s = self.timers[condition], self.rule.trip_s[condition]
        timer.add(holds, seconds)
        if timer.holds and timer.has_lasted(trip_s):
            self.causes.add(condition)
            if self.since_utc is None:
                self.since_utc = end_utc - timer.lasted_s
                return AlarmChange(self.name, TRIPPED, end_utc, self.since_utc, self.rule.describe(condition))
        elif self.since_utc is not None and self._recovered():
            since_utc, self.since_utc, self.causes = self.since_utc, None, set()
            return AlarmChange(self.name, CLEARED, end_utc, since_utc, f"back to normal for {self.rule.clear_s:g} s")
        return None

    def _recovered(self) -> bool:
        """No other condition may hold either: a silent receiver that starts to hiss is still dead air."""
        return not any(timer.holds for timer in self.timers.values()) and all(
            self.timers[condition].has_lasted(self.rule.clear_s) for condition in self.causes or self.timers
        )

    def state(self) -> dict[str, Any]:
        lasted_s = {
            condition: round(min(timer.lasted_s, self.rule.trip_s[condition]), 1)
            for condition, timer in self.timers.items()
            if timer.holds
        }
        return {"since_utc": self.since_utc, "causes": sorted(self.causes), "lasted_s": lasted_s}


class Alarms:
    """Feed it time in order, each stretch with the UTC of its end, then `take` what changed."""

    def __init__(self, rules: Mapping[str, Rule], state: Mapping[str, Any]) -> None:
        """Go on from an earlier `state`, even if that had other rules."""
        self.rules = rules
        self._alarms = [_Alarm(name, rule, state.get(name, {})) for name, rule in rules.items()]
        self._retired = {name: saved for name, saved in state.items() if name not in rules and saved.get("since_utc")}
        self._with = {kind: [alarm for alarm in self._alarms if kind in alarm.timers] for kind in CONDITIONS}
        self._changes: list[AlarmChange] = []

    @property
    def active(self) -> tuple[ActiveAlarm, ...]:
        return tuple(ActiveAlarm(alarm.name, alarm.since_utc) for alarm in self._alarms if alarm.since_utc is not None)

    def state(self) -> dict[str, Any]:
        """As JSON, and empty while all is well."""
        states = {alarm.name: alarm.state() for alarm in self._alarms}
        return self._retired | {
            name: state for name, state in states.items() if state["since_utc"] or state["lasted_s"]
        }

    def add_audio(self, power: Sequence[float], faults: Sequence[int], end_utc: float) -> None:
        """Take the mean square and the stereo fault of each hop."""
        for alarm in self._with["below"]:
            self._add_hops(alarm, "below", [hop < alarm.below_power for hop in power], end_utc)
        # Silence says nothing about the legs, for or against.
        heard = [fault if fault or hop >= _AUDIBLE_POWER else None for fault, hop in zip(faults, power, strict=True)]
        for condition, codes in _FAULTS.items():
            for alarm in self._with[condition]:
                self._add_hops(alarm, condition, [None if each is None else each in codes for each in heard], end_utc)

    def add_label(self, label: str, seconds: float, end_utc: float) -> None:
        for alarm in self._with["labels"]:
            self._add_hops(alarm, "labels", [label in alarm.rule.labels] * round(seconds * HOPS_PER_S), end_utc)

    def add_link(self, up: bool, seconds: float, end_utc: float) -> None:
        for alarm in self._with["down"]:
            self._add(alarm, "down", not up, seconds, end_utc)

    def take(self, now_utc: float) -> list[AlarmChange]:
        """An alarm that was tripped when its rule was taken away is cleared, so that nobody waits for it for ever."""
        changes, self._changes = self._changes, []
        while self._retired:
            name, saved = self._retired.popitem()
            changes.append(AlarmChange(name, CLEARED, now_utc, saved["since_utc"], "no longer configured"))
        return changes

    def _add_hops(self, alarm: _Alarm, condition: str, hops: Sequence[bool | None], end_utc: float) -> None:
        if alarm.since_utc is None and not alarm.timers[condition].holds and not any(hops):
            alarm.timers[condition].add(False, hops.count(False) / HOPS_PER_S)
            return
        for later, holds in zip(reversed(range(len(hops))), hops, strict=True):
            if holds is not None:
                self._add(alarm, condition, holds, 1 / HOPS_PER_S, end_utc - later / HOPS_PER_S)

    def _add(self, alarm: _Alarm, condition: str, holds: bool, seconds: float, end_utc: float) -> None:
        if change := alarm.add(condition, holds, seconds, end_utc):
            self._changes.append(change)
