"""Decides when one source's alarms trip and clear. It has no clock and does no I/O: durations go in, records come out.

Audio conditions count seconds of audio, so they stand still during a gap and go on after it. The times in the records
are not counted but remembered: they are those of the first and the last moment at which the fault was seen.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from streamseg.daemon.alarms.messages import clear_message, trip_message
from streamseg.daemon.status import ActiveAlarm
from streamseg.grid import HOPS_PER_S, StereoFault, to_power
from streamseg.options import SILENCE_DBFS
from streamseg.timeline.records import CLEARED, TRIPPED, AlarmRecord, from_json, to_json
from streamseg.timeline.utc import format_utc

CONDITIONS = ("below", "down", "leg_dead", "out_of_phase", "stuck", "clipping", "labels")
"""Those that tell a fault's times most exactly come first."""
CLICK_S = 0.5
"""Sound that is shorter than this does not interrupt a low level, nor fresh audio a repetition."""
BLIP_S = 2.0
"""The same for the other conditions. It is also the longest relapse, such as a pause, that recovery forgives."""
SAVED_FROM_S = 5.0
"""A shorter count, as of any pause, is not worth a write to the disk."""
_ROUNDING_S = 1e-6
_AUDIBLE_POWER = to_power(SILENCE_DBFS)
_STEREO_CAUSES: dict[str, dict[int, str]] = {
    "leg_dead": {StereoFault.LEFT_DEAD: "the left leg is dead", StereoFault.RIGHT_DEAD: "the right leg is dead"},
    "out_of_phase": {StereoFault.OUT_OF_PHASE: "the stereo legs are out of phase"},
}


@dataclass(frozen=True)
class Rule:
    """An alarm trips when any of its conditions has lasted long enough, and clears when none has held for a while."""

    trip_s: Mapping[str, float]
    """For one or more of `CONDITIONS`."""
    clear_s: float
    below_dbfs: float = SILENCE_DBFS
    labels: tuple[str, ...] = ()


class _Timer:
    """How long a condition has held, or has not. Contrary evidence must outweigh the rest by a margin to flip it."""

    __slots__ = ("_doubt_s", "_margins_s", "_patience", "_seen_from_utc", "first_utc", "holds", "last_utc", "lasted_s")

    def __init__(self, condition: str, rule: Rule) -> None:
        self.holds, self.lasted_s, self._doubt_s = False, 0.0, 0.0
        self.first_utc = self.last_utc = 0.0
        """The ends of the latest stretch in which the condition held."""
        self._seen_from_utc: float | None = None
        if condition == "down":  # Any outage counts, and only an unbroken recovery ends it: flapping is being down.
            self._margins_s, self._patience = (0.0, rule.clear_s), math.inf
        else:
            to_start, to_end = BLIP_S, CLICK_S if condition in ("below", "stuck") else BLIP_S
            self._margins_s, self._patience = (min(to_start, rule.trip_s[condition]), min(to_end, rule.clear_s)), 1.0

    def add(self, holds: bool, seconds: float, end_utc: float) -> None:
        self.lasted_s += seconds
        if not holds:
            self._seen_from_utc = None
        elif self._seen_from_utc is None:
            self._seen_from_utc = end_utc - seconds
        if holds == self.holds:
            self._doubt_s = self._doubt_s and max(0.0, self._doubt_s - self._patience * seconds)
        else:
            self._doubt_s += seconds
            if self._doubt_s >= self._margins_s[self.holds] - _ROUNDING_S:
                self.holds, self.lasted_s, self._doubt_s = holds, self._doubt_s, 0.0
                if self._seen_from_utc is not None:
                    self.first_utc = self._seen_from_utc
        if holds and self.holds and self._doubt_s < _ROUNDING_S:
            self.last_utc = end_utc

    def has_lasted(self, seconds: float) -> bool:
        return not self._doubt_s and self.lasted_s >= seconds - _ROUNDING_S


class _Alarm:
    def __init__(self, name: str, rule: Rule, source: str, saved: Mapping[str, Any]) -> None:
        self.name, self.rule = name, rule
        self.trip = _saved_trip(source, name, saved)
        """None unless the alarm has tripped."""
        self.timers = {condition: _Timer(condition, rule) for condition in CONDITIONS if condition in rule.trip_s}
        self.causes = {condition for condition in saved.get("causes", ()) if condition in self.timers}
        self.below_power = to_power(rule.below_dbfs)
        self._saved_until_utc: float = saved.get("until_utc", 0.0)
        for condition, lasted_s in saved.get("lasted_s", {}).items():
            if timer := self.timers.get(condition):
                timer.holds, timer.lasted_s = True, lasted_s
                timer.first_utc = saved.get("first_utc", {}).get(condition, 0.0)

    @property
    def until_utc(self) -> float:
        """The fault's last moment so far. A less exact condition sets it only if it went on clearly longer."""
        ends = [timer.last_utc for timer in self.timers.values()]
        ends += [self._saved_until_utc, self.trip.since_utc if self.trip else 0.0]
        return max(ends[-1], next(end for end in ends if end > max(ends) - BLIP_S))

    def recovered(self) -> bool:
        """No other condition may hold either: a silent receiver that starts to hiss is still dead air."""
        return not any(timer.holds for timer in self.timers.values()) and all(
            self.timers[condition].has_lasted(self.rule.clear_s) for condition in self.causes or self.timers
        )

    def state(self) -> dict[str, Any]:
        held = {condition: timer for condition, timer in self.timers.items() if timer.holds}
        if not (self.trip or any(timer.lasted_s >= SAVED_FROM_S for timer in held.values())):
            return {}
        counts = {
            "lasted_s": {key: round(min(timer.lasted_s, self.rule.trip_s[key]), 1) for key, timer in held.items()},
            "first_utc": {key: timer.first_utc for key, timer in held.items()},
        }
        if not self.trip:
            return counts
        return counts | {"trip": to_json(self.trip), "causes": sorted(self.causes), "until_utc": self.until_utc}


def with_trips(state: Mapping[str, Any], trips: Sequence[AlarmRecord]) -> dict[str, Any]:
    """A source's saved state, with the trips that were announced but that a kill may have kept out of it."""
    return {**state, **{trip.alarm: state.get(trip.alarm, {}) | {"trip": to_json(trip)} for trip in trips}}


def _saved_trip(source: str, name: str, saved: Mapping[str, Any]) -> AlarmRecord | None:
    if "trip" in saved and isinstance(trip := from_json(saved["trip"]), AlarmRecord):
        return replace(trip, source=source)  # The folder may have been renamed along with its source.
    if since_utc := saved.get("since_utc"):  # All that release 0.1.0 kept of a trip.
        return AlarmRecord(source, name, TRIPPED, trip_message(name, since_utc), since_utc, since_utc)
    return None


class Alarms:
    """All the alarms of one source. Feed it time in order, each stretch with the UTC of its end, then `take`."""

    def __init__(
        self,
        source: str,
        rules: Mapping[str, Rule],
        state: Mapping[str, Any],
        *,
        clips: bool = False,
        title_at: Callable[[float], str | None] = lambda _: None,
    ) -> None:
        """Go on from an earlier `state`, even if that had other rules. With `clips` the records name their clips."""
        self.rules = rules
        self._source, self._clips, self._title_at = source, clips, title_at
        self._alarms = [_Alarm(name, rule, source, state.get(name, {})) for name, rule in rules.items()]
        self._retired = [_Alarm(name, Rule({}, 0), source, state[name]) for name in state if name not in rules]
        self._with = {kind: [alarm for alarm in self._alarms if kind in alarm.timers] for kind in CONDITIONS}
        self._records: list[AlarmRecord] = []

    @property
    def trips(self) -> list[AlarmRecord]:
        """Of the alarms that have not cleared."""
        return [alarm.trip for alarm in self._alarms if alarm.trip]

    @property
    def active(self) -> tuple[ActiveAlarm, ...]:
        return tuple(ActiveAlarm(trip.alarm, trip.since_utc) for trip in self.trips)

    def state(self) -> dict[str, Any]:
        """As JSON, and empty while all is well."""
        return {alarm.name: state for alarm in (*self._alarms, *self._retired) if (state := alarm.state())}

    def possible_clips(self) -> Iterator[tuple[str, float]]:
        """The name and moment of each clip that a later record may name, if things stay as they are."""
        for alarm in self._alarms:
            if alarm.trip:
                yield _clip_name(alarm.name, "end", alarm.until_utc), alarm.until_utc
            else:
                for timer in alarm.timers.values():
                    if timer.holds:
                        yield _clip_name(alarm.name, "start", timer.first_utc), timer.first_utc

    def add_audio(self, power: Sequence[float], faults: Sequence[int], end_utc: float) -> None:
        """Take the power and the stereo fault of each hop."""
        for alarm in self._with["below"]:
            self._add_hops(alarm, "below", [hop < alarm.below_power for hop in power], end_utc)
        # Silence says nothing about the legs, for or against.
        heard = [fault if fault or hop >= _AUDIBLE_POWER else None for fault, hop in zip(faults, power, strict=True)]
        for condition, causes in _STEREO_CAUSES.items():
            cause = next((causes[fault] for fault in faults if fault in causes), "") if any(faults) else ""
            self.add_hops(condition, [None if each is None else each in causes for each in heard], end_utc, cause)

    def add_label(self, label: str, seconds: float, end_utc: float) -> None:
        for alarm in self._with["labels"]:
            hops = [label in alarm.rule.labels] * round(seconds * HOPS_PER_S)
            self._add_hops(alarm, "labels", hops, end_utc)

    def add_hops(self, condition: str, hops: Sequence[bool | None], end_utc: float, cause: str) -> None:
        """Take whether a condition held in each hop. None says nothing, for or against."""
        for alarm in self._with[condition]:
            self._add_hops(alarm, condition, hops, end_utc, cause)

    def add_link(self, cause: str | None, seconds: float, end_utc: float) -> None:
        """`cause` says why the source was down, and is None if it was up."""
        for alarm in self._with["down"]:
            self._add(alarm, "down", cause is not None, seconds, end_utc, cause or "")

    def take(self, now_utc: float) -> list[AlarmRecord]:
        """An alarm that was tripped when its rule was taken away is cleared, so that nobody waits for it for ever."""
        while self._retired:
            self._clear(self._retired.pop(), now_utc, "no longer configured")
        records, self._records = self._records, []
        return records

    def close(self, now_utc: float, why: str) -> list[AlarmRecord]:
        """Clear every alarm and forget every count, because no more audio will come."""
        alarms, self._alarms, self._retired = self._alarms + self._retired, [], []
        for alarm in alarms:
            self._clear(alarm, now_utc, why)
        return self.take(now_utc)

    def _add_hops(
        self, alarm: _Alarm, condition: str, hops: Sequence[bool | None], end_utc: float, cause: str = ""
    ) -> None:
        if not (alarm.trip or alarm.timers[condition].holds or any(hops)):
            if count := hops.count(False):
                alarm.timers[condition].add(False, count / HOPS_PER_S, end_utc)
            return
        for later, holds in zip(reversed(range(len(hops))), hops, strict=True):
            if holds is not None:
                self._add(alarm, condition, holds, 1 / HOPS_PER_S, end_utc - later / HOPS_PER_S, cause)

    def _add(self, alarm: _Alarm, condition: str, holds: bool, seconds: float, end_utc: float, cause: str) -> None:
        timer, rule = alarm.timers[condition], alarm.rule
        timer.add(holds, seconds, end_utc)
        if timer.holds and timer.has_lasted(rule.trip_s[condition]):
            alarm.causes.add(condition)
            if not alarm.trip:
                if condition == "below":
                    cause = f"level below {rule.below_dbfs:g} dBFS"
                elif condition == "labels":
                    cause = f"nothing but {' or '.join(rule.labels)}"
                self._trip(alarm, cause, timer.first_utc or end_utc - timer.lasted_s, end_utc)
        elif alarm.trip and alarm.recovered():
            # Labels run behind the audio, so the condition that ends last need not be the one that is fed last.
            self._clear(alarm, max(end_utc, alarm.until_utc + rule.clear_s), "back to normal", heard=True)

    def _trip(self, alarm: _Alarm, cause: str, since_utc: float, now_utc: float) -> None:
        trip = AlarmRecord(self._source, alarm.name, TRIPPED, trip_message(cause, since_utc), now_utc, since_utc)
        clips = (_clip_name(alarm.name, "start", since_utc),) if self._clips else ()
        alarm.trip = replace(trip, cause=cause, title=self._title_at(since_utc), clips=clips)
        self._records.append(alarm.trip)

    def _clear(self, alarm: _Alarm, now_utc: float, why: str, *, heard: bool = False) -> None:
        """`heard` tells whether the fault's end was in the audio."""
        if trip := alarm.trip:
            until_utc = alarm.until_utc
            clips = (*trip.clips, _clip_name(alarm.name, "end", until_utc)) if self._clips and heard else trip.clips
            times = {"start_utc": max(now_utc, until_utc), "until_utc": until_utc, "start": None}
            message = clear_message(why, trip, until_utc)
            self._records.append(replace(trip, state=CLEARED, message=message, clips=clips, **times))
            alarm.trip, alarm.causes = None, set()


def _clip_name(alarm: str, edge: str, utc_s: float) -> str:
    """Names sort by time, and begin with the date that retention goes by."""
    return f"clips/{format_utc(utc_s)[:19].replace(':', '')}Z-{alarm[:48]}-{edge}.mp3"
