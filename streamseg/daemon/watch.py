"""Follows one source's updates: it feeds the alarms, keeps the totals, and logs when the source goes down or up."""

import logging
import time
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

from streamseg.daemon.alarms.rules import Alarms
from streamseg.daemon.alarms.targets import sentence
from streamseg.daemon.config import Source
from streamseg.daemon.status import ENDED, SourceStatus, Totals
from streamseg.grid import DELAY_HOPS, HOPS_PER_S, SAMPLE_RATE, Audio, to_dbfs
from streamseg.live.monitor import Update
from streamseg.timeline.records import TRIPPED, AlarmRecord, SpanRecord, StretchRecord
from streamseg.timeline.utc import format_utc

LOG_BURST = 6
LOG_EVERY_S = 120.0
"""A source that flaps gets `LOG_BURST` lines, and from then on one in this time."""

log = logging.getLogger(__name__)


class Watch:
    def __init__(self, source: Source, alarm_state: Mapping[str, Any]) -> None:
        self.source = source
        self.alarms = Alarms(source.rules, alarm_state)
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
        self.source = source
        if source.rules != self.alarms.rules:
            self.alarms = Alarms(source.rules, self.alarms.state())

    def take(self, update: Update, now: float) -> list[AlarmRecord]:
        """Return a record for each alarm that tripped or cleared. `now` is monotonic."""
        was_up, self._latest = self._latest is not None and self._latest.up, update
        if update.position_utc is None:
            return []
        origin_utc = update.position_utc - update.position_s
        if update.blocks or update.records:
            self._feed_audio(update, origin_utc)
            for label, start_s, end_s in self._newly_labelled(update):
                self._label_s[label] += end_s - start_s
                self.alarms.add_label(label, end_s - start_s, origin_utc + end_s)
        now_utc = update.now_utc or update.position_utc
        if not update.ended and (update.up or update.detail):  # The first attempt counts once we know how it went.
            seconds, self._fed_at = now - self._fed_at, now
            if was_up and update.down_since_utc is not None:  # A stall is noticed only some time after it began.
                seconds = now_utc - update.down_since_utc
            self.alarms.add_link(update.up, seconds, now_utc)
            self._log_link(update, now)
        records = []
        for change in self.alarms.take(now_utc):
            record = change.record(self.source.spec.name, max(0.0, round(change.utc - origin_utc, 3)))
            fields = {
                "source": record.source,
                "alarm": record.alarm,
                "state": record.state,
                "since_utc": format_utc(record.since_utc),
            }
            level = logging.WARNING if change.state == TRIPPED else logging.INFO
            log.log(level, "%s", sentence(record), extra={"event": "alarm", **fields})
            records.append(record)
        return records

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

    def _feed_audio(self, update: Update, origin_utc: float) -> None:
        counts = [block.sample_count for block in update.blocks]
        end_s = update.position_s - sum(counts) / SAMPLE_RATE
        for block, count in zip(update.blocks, counts, strict=True):
            end_s += count / SAMPLE_RATE
            if isinstance(block, Audio):
                self._power += (power := block.power.tolist())
                self.alarms.add_audio(power, block.faults.tolist(), origin_utc + end_s)
                self._last_reason = None
            elif count:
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
