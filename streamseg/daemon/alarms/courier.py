"""Gets alarms to one target, at least once, on a thread of its own.

One alarm's changes arrive in order. After a failure that alarm waits ever longer, and so does the whole target, by how
many different alarms it has refused. So one alarm that is always refused holds up no other, and a target that is down
gets a few attempts a minute however many alarms wait.
"""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from streamseg.daemon.alarms.messages import TEST, reminder
from streamseg.daemon.alarms.targets import DeliveryError, Sender
from streamseg.daemon.config import NotifyConfig
from streamseg.timeline.records import CLEARED, TRIPPED, AlarmRecord, to_json
from streamseg.timeline.utc import DAY_S

FIRST_RETRY_S = 1.0
LONGEST_RETRY_S = 60.0
GIVE_UP_AFTER_S = 7 * DAY_S
MAX_WAITING_PER_ALARM = 100
LOG_EVERY_S = 600.0

log = logging.getLogger(__name__)
AlarmKey = tuple[str, str]
"""The names of a source and of one of its alarms."""


def log_abandoned(alarm: AlarmRecord, why: str) -> None:
    log.error("gave up on an alarm: %s", why, extra={"event": "delivery_abandoned", "record": to_json(alarm)})


def _pause_s(failures: int) -> float:
    return min(LONGEST_RETRY_S, FIRST_RETRY_S * 2.0 ** min(failures - 1, 30))


@dataclass
class _Lane:
    """The undelivered changes of one alarm of one source."""

    records: deque[AlarmRecord] = field(default_factory=deque)
    due: float = 0.0
    failures: int = 0


class Courier:
    """Holds what one target has yet to be told, and reminds it of open alarms. No method waits for the target."""

    def __init__(self, target: NotifyConfig, on_settled: Callable[[], None]) -> None:
        self._target, self._on_settled = target, on_settled
        self._failure: str | None = None
        self._lanes: dict[AlarmKey, _Lane] = {}
        self._open: dict[AlarmKey, tuple[AlarmRecord, float]] = {}
        """Each trip that has not cleared, and when the target last heard of it."""
        self._refused: set[AlarmKey] = set()
        """Since the last success."""
        self._due = self._asked_until = self._log_at = 0.0
        self._changed = threading.Condition()  # Never held during I/O: the audio loop takes it.
        self._stopped = False
        self._thread = threading.Thread(target=self._run, name="delivery", daemon=True)
        self._thread.start()

    @property
    def problem(self) -> str | None:
        if self._thread.is_alive():
            return self._failure
        return f"the thread that delivers alarms to {self._target.title} has died; restart the daemon"

    def configure(self, target: NotifyConfig, trips: Iterable[AlarmRecord]) -> None:
        """Changed settings may have mended the target, so it is tried at once, unless it has asked for a pause."""
        with self._changed:
            if target != self._target:
                self._target, self._due, self._refused = target, 0.0, set()
                for lane in self._lanes.values():
                    lane.due = 0.0
            told = {(trip.source, trip.alarm): (trip, time.monotonic()) for trip in trips if self._wants(trip)}
            self._open = {key: self._open.get(key, fresh) for key, fresh in told.items()}
            self._changed.notify()

    def put(self, alarm: AlarmRecord) -> None:
        if not self._wants(alarm):
            return
        key = alarm.source, alarm.alarm
        with self._changed:
            if alarm.state == TRIPPED:
                self._open[key] = alarm, time.monotonic()
            elif alarm.state == CLEARED:
                self._open.pop(key, None)
            records = self._lanes.setdefault(key, _Lane()).records
            records.append(alarm)
            if len(records) > MAX_WAITING_PER_ALARM:
                log_abandoned(records.popleft(), f"too many of its changes wait for {self._target.title}")
            self._changed.notify()

    def waiting(self) -> list[AlarmRecord]:
        with self._changed:
            return [record for lane in self._lanes.values() for record in lane.records]

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify()

    def _wants(self, alarm: AlarmRecord) -> bool:
        sources, alarms = self._target.sources, self._target.alarms
        return alarm.state == TEST or (
            (sources is None or alarm.source in sources) and (alarms is None or alarm.alarm in alarms)
        )

    def _run(self) -> None:
        sender = Sender(self._target)
        while turn := self._next_due():
            key, alarm = turn
            sender.target = self._target
            try:
                sender.send(alarm)
            except DeliveryError as error:
                self._back_off(key, error)
                if time.time() - alarm.start_utc < GIVE_UP_AFTER_S:
                    continue
                log_abandoned(alarm, str(error))
            else:
                self._refused = set()
            self._settle(key, alarm)
        sender.close()

    def _next_due(self) -> tuple[AlarmKey, AlarmRecord] | None:
        with self._changed:
            while not self._stopped:
                now = time.monotonic()
                due = self._queue_reminders(now)
                if self._lanes:
                    key, lane = min(self._lanes.items(), key=lambda item: item[1].due)
                    if (attempt_at := max(lane.due, self._due, self._asked_until)) <= now:
                        return key, lane.records[0]
                    due = min(due, attempt_at)
                self._changed.wait(None if due == math.inf else due - now)
        return None

    def _queue_reminders(self, now: float) -> float:
        """Return when the next is due. An alarm that is still waiting needs none, so they never pile up."""
        next_at = math.inf
        for key, (trip, told_at) in self._open.items() if (repeat_s := self._target.repeat_s or 0.0) else ():
            if key in self._lanes:
                continue
            if told_at + repeat_s <= now:
                self._lanes[key] = _Lane(deque([reminder(trip, time.time())]))
            else:
                next_at = min(next_at, told_at + repeat_s)
        return next_at

    def _back_off(self, key: AlarmKey, error: DeliveryError) -> None:
        now = time.monotonic()
        with self._changed:
            lane = self._lanes[key]
            lane.failures += 1
            self._refused.add(key)
            lane.due, self._due = now + _pause_s(lane.failures), now + _pause_s(len(self._refused))
            self._asked_until = now + error.retry_after_s
        self._failure = str(error)
        if now >= self._log_at:
            self._log_at = now + LOG_EVERY_S
            log.error("%s; retrying", error, extra={"event": "delivery_failed"})

    def _settle(self, key: AlarmKey, alarm: AlarmRecord) -> None:
        with self._changed:
            lane = self._lanes[key]
            if lane.records[0] is alarm:  # A full lane may have pushed it out meanwhile.
                lane.records.popleft()
            lane.due, lane.failures = 0.0, 0
            if not lane.records:
                del self._lanes[key]
            if key in self._open:
                self._open[key] = self._open[key][0], time.monotonic()
        self._on_settled()
        if self._failure and not self._lanes:
            self._failure, self._log_at = None, 0.0
            log.info("%s: no alarm is waiting any more", self._target.title, extra={"event": "delivery_resumed"})
