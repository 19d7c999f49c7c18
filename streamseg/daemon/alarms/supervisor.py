"""Follows one source's updates: it feeds the alarms, keeps the totals, and logs when the source goes down or up."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from msgspec.structs import asdict, replace

from streamseg.daemon.alarms.messages import sentence
from streamseg.daemon.alarms.recorder import ClipRecorder
from streamseg.daemon.alarms.rules import Alarms
from streamseg.daemon.alarms.waveform import WaveformChecks
from streamseg.daemon.config import Source
from streamseg.daemon.status import ENDED, SourceStatus, Totals
from streamseg.daemon.storage.clips import Clip
from streamseg.grid import DELAY_HOPS, HOPS_PER_S, SAMPLE_RATE, Audio, to_dbfs
from streamseg.live.monitor import Update
from streamseg.timeline.records import TRIPPED, AlarmRecord, OpenAlarmRecord, SpanRecord, StretchRecord, TitleRecord
from streamseg.timeline.utc import DAY_S, format_utc

REMEMBERED_TITLES = 64
GAP_WAIT_S = 5.0
LOG_BURST = 6
LOG_EVERY_S = 120.0
"""A source that flaps gets `LOG_BURST` lines, and from then on one in this time."""

log = logging.getLogger(__name__)


def log_alarm(alarm: AlarmRecord) -> None:
    fields = {"source": alarm.source, "alarm": alarm.alarm, "state": alarm.state}
    extra = {"event": "alarm", **fields, "since_utc": format_utc(alarm.since_utc)}
    log.log(logging.WARNING if alarm.state == TRIPPED else logging.INFO, "%s", sentence(alarm), extra=extra)


class Supervisor:
    """Turns what the monitor says of one source into its alarms, their clips, and its status for the web server."""

    def __init__(self, source: Source, alarm_state: Mapping[str, Any], save_clip: Callable[[Clip], None]) -> None:
        self.source, self._save_clip = source, save_clip
        self._recorder: ClipRecorder | None = None
        self._titles: deque[TitleRecord] = deque(maxlen=REMEMBERED_TITLES)
        self._day = 0.0
        self._configure(source, alarm_state)
        self._latest: Update | None = None
        self._power: deque[float] = deque(maxlen=HOPS_PER_S)
        self._label_s = dict.fromkeys(source.options.model.labels, 0.0)
        self._gaps: dict[str, int] = {}
        self._gap_s: dict[str, float] = {}
        self._counted_s = 0.0
        self._last_reason: str | None = None
        self._fed_at = self._log_at = time.monotonic()
        self._logged: tuple[bool, str | None] | None = None

    @property
    def ended(self) -> bool:
        return self._latest is not None and self._latest.ended

    def set_rules(self, source: Source) -> None:
        if (source.rules, source.clips) != (self.source.rules, self.source.clips):
            self._configure(source, self.alarms.state())
        self.source = source

    def take(self, update: Update, now: float, closing: str | None = None) -> list[AlarmRecord]:
        """Return a record for each alarm that tripped or cleared. `now` is monotonic.

        `closing` says why the source's alarms cannot go on after this update.
        """
        before, self._latest = self._latest, update
        if update.position_utc is None:
            return []
        origin_utc = update.position_utc - update.position_s
        now_utc = update.now_utc or update.position_utc
        if update.blocks or update.records:
            self._titles += [record for record in update.records if isinstance(record, TitleRecord)]
            self._feed_audio(update, origin_utc)
            for label, start_s, end_s in self._newly_labelled(update):
                self._label_s[label] += end_s - start_s
                self.alarms.add_label(label, end_s - start_s, origin_utc + end_s)
        if update.ended:
            self._waveform.flush(self.alarms)
        elif update.up or update.detail:  # The first attempt counts once we know how it went.
            self._feed_link(before, update, now - self._fed_at, now_utc)
            self._fed_at = now
            self._log_link(update, now)
        records = self.alarms.close(now_utc, closing) if closing else self.alarms.take(now_utc)
        if self._recorder:
            self._record(self._recorder, records, update, origin_utc)
        return [replace(record, start=max(0.0, round(record.start_utc - origin_utc, 3))) for record in records]

    def restate(self, update: Update) -> list[OpenAlarmRecord]:
        """The alarms that are still open from earlier days, once for each daily file that `update` begins."""
        if not update.records:
            return []
        days = {(record.utc or 0) // DAY_S for record in update.records if isinstance(record, StretchRecord)}
        days = {day for day in days if day > self._day}
        self._day = max(days, default=self._day)
        return [
            OpenAlarmRecord(**asdict(replace(trip, start_utc=day * DAY_S)))
            for day in sorted(days)
            for trip in self.alarms.trips
            if trip.start_utc < day * DAY_S
        ]

    def status(self) -> SourceStatus:
        name, update = self.source.spec.name, self._latest
        totals = Totals(self._label_s.copy(), self._gaps.copy(), self._gap_s.copy())
        always: dict[str, Any] = {
            "alarms": self.alarms.active,
            "alarm_names": tuple(self.alarms.rules),
            "totals": totals,
        }
        if update is None or update.ended:
            return SourceStatus(name, self.source.folder, reason=ENDED if update else None, **always)
        return SourceStatus(
            name,
            self.source.folder,
            up=update.up,
            reason=update.reason if update.detail else None,
            label=update.label if update.up else None,
            level_dbfs=to_dbfs(sum(self._power) / len(self._power)) if update.up and self._power else None,
            title=update.title,
            lag_s=update.lag_s,
            open_since_utc=update.reported_utc,
            detail=update.detail,
            open_label=update.label,
            heard_until_utc=update.position_utc,
            **always,
        )

    def _configure(self, source: Source, alarm_state: Mapping[str, Any]) -> None:
        self.alarms: Alarms = Alarms(
            source.spec.name, source.rules, alarm_state, clips=source.clips, title_at=self._title_at
        )
        self._waveform = WaveformChecks(source.rules)
        self._recorder = (self._recorder or ClipRecorder(source.folder, self._save_clip)) if source.clips else None

    def _title_at(self, utc_s: float) -> str | None:
        return next((each.title for each in reversed(self._titles) if (each.utc or 0) <= utc_s), None) or None

    def _feed_link(self, before: Update | None, update: Update, seconds: float, now_utc: float) -> None:
        """Both ends of an outage are noticed only some time after they happened."""
        if before and before.up and update.down_since_utc is not None:
            seconds = now_utc - update.down_since_utc
        elif before and before.detail and update.up_since_utc is not None:
            self.alarms.add_link(before.detail, 0.0, update.up_since_utc)
        self.alarms.add_link(None if update.up else update.detail, seconds, now_utc)

    def _record(self, recorder: ClipRecorder, alarms: list[AlarmRecord], update: Update, origin_utc: float) -> None:
        for alarm in alarms:
            for name in alarm.clips:
                if alarm.state == TRIPPED or name.endswith("-end.mp3"):
                    recorder.request(name, (alarm.until_utc or alarm.since_utc) - origin_utc)
        # An outage's gap comes late, and the clips should not wait for it.
        waited_s = (update.now_utc or 0) - origin_utc - GAP_WAIT_S if update.failed else 0.0
        recorder.save_up_to(max(update.position_s, waited_s), ended=update.ended)
        recorder.trim((name, utc_s - origin_utc) for name, utc_s in self.alarms.possible_clips())

    def _feed_audio(self, update: Update, origin_utc: float) -> None:
        counts = [block.sample_count for block in update.blocks]
        end_s = update.position_s - sum(counts) / SAMPLE_RATE
        for block, count in zip(update.blocks, counts, strict=True):
            end_s += count / SAMPLE_RATE
            if isinstance(block, Audio):
                self._power += (power := block.power.tolist())
                self.alarms.add_audio(power, block.faults.tolist(), origin_utc + end_s)
                self._waveform.add(self.alarms, block, origin_utc + end_s)
                if self._recorder:
                    self._recorder.add(block.samples, end_s)
                self._last_reason = None
            elif count:
                self._waveform.flush(self.alarms)
                reason = block.reason
                self._gaps[reason] = self._gaps.get(reason, 0) + (reason != self._last_reason)
                self._gap_s[reason] = self._gap_s.get(reason, 0.0) + count / SAMPLE_RATE
                self._last_reason = reason

    def _newly_labelled(self, update: Update) -> Iterator[tuple[str, float, float]]:
        """The time whose label became final, that of the open span included."""
        ends = [
            (record.label if isinstance(record, SpanRecord) else None, record.end)
            for record in update.records
            if isinstance(record, StretchRecord)
        ]
        if update.label:
            ends.append((update.label, update.position_s - DELAY_HOPS / HOPS_PER_S))
        for label, end_s in ends:
            if end_s > self._counted_s:
                if label:
                    yield label, self._counted_s, end_s
                self._counted_s = end_s

    def _log_link(self, update: Update, now: float) -> None:
        link = update.up, update.reason
        if link == self._logged or self._log_at > now + (LOG_BURST - 1) * LOG_EVERY_S:
            return
        self._logged, self._log_at = link, max(self._log_at, now) + LOG_EVERY_S
        name = self.source.spec.name
        if update.up:
            log.info("%s is up", name, extra={"event": "source_up", "source": name})
        else:
            fields = {"event": "source_down", "source": name, "reason": update.reason}
            log.warning("%s is down: %s", name, update.detail, extra=fields)
