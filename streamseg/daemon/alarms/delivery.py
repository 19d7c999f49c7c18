"""Gets every trip and clear to every target, at least once, on a thread for each target.

One alarm's changes arrive in order, and an alarm that a target keeps refusing does not hold up the others.
What is undelivered is kept in an outbox file, so it outlives a restart.
"""

import hashlib
import json
import logging
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from streamseg.daemon.alarms.targets import DeliveryError, send
from streamseg.daemon.config import Config, NotifyConfig
from streamseg.files import replacing
from streamseg.timeline.records import AlarmRecord, from_json, to_json
from streamseg.timeline.utc import DAY_S

FIRST_RETRY_S = 1.0
LONGEST_RETRY_S = 60.0
GIVE_UP_AFTER_S = DAY_S
MAX_WAITING_PER_ALARM = 20
LOG_EVERY_S = 600.0
SAVE_EVERY_S = 0.5

log = logging.getLogger(__name__)


@dataclass
class _Lane:
    """The undelivered changes of one alarm of one source."""

    records: deque[AlarmRecord] = field(default_factory=lambda: deque(maxlen=MAX_WAITING_PER_ALARM))
    due: float = 0.0
    pause_s: float = 0.0
    paused_s: float = 0.0


class _Courier:
    def __init__(self, target: NotifyConfig) -> None:
        self.target = target
        self.problem: str | None = None
        self._lanes: dict[tuple[str, str], _Lane] = {}
        self._changed = threading.Condition()  # Never held during I/O: the audio loop takes it.
        self._stopped = False
        self._log_at = 0.0
        threading.Thread(target=self._run, name="delivery", daemon=True).start()

    def put(self, alarm: AlarmRecord) -> None:
        with self._changed:
            self._lanes.setdefault((alarm.source, alarm.alarm), _Lane()).records.append(alarm)
            self._changed.notify()

    def waiting(self) -> list[dict[str, Any]]:
        with self._changed:
            return [to_json(record) for lane in self._lanes.values() for record in lane.records]

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify()

    def _run(self) -> None:
        while turn := self._next_due():
            lane, alarm = turn
            try:
                send(self.target, alarm)
            except DeliveryError as error:
                self._report(error)
                lane.pause_s = min(LONGEST_RETRY_S, 2 * lane.pause_s or FIRST_RETRY_S)
                lane.due, lane.paused_s = time.monotonic() + lane.pause_s, lane.paused_s + lane.pause_s
                if lane.paused_s < GIVE_UP_AFTER_S:
                    continue
                log.error(
                    "%s: gave up", self.target.title, extra={"event": "delivery_abandoned", "record": to_json(alarm)}
                )
            self._settle(lane, alarm)

    def _next_due(self) -> tuple[_Lane, AlarmRecord] | None:
        with self._changed:
            while not self._stopped:
                lane = min(self._lanes.values(), key=lambda lane: lane.due, default=None)
                if lane and lane.due <= time.monotonic():
                    return lane, lane.records[0]
                self._changed.wait(lane.due - time.monotonic() if lane else None)
        return None

    def _settle(self, lane: _Lane, alarm: AlarmRecord) -> None:
        with self._changed:
            if lane.records[0] is alarm:  # A full lane may have pushed it out meanwhile.
                lane.records.popleft()
            lane.due = lane.pause_s = lane.paused_s = 0.0
            if not lane.records:
                del self._lanes[alarm.source, alarm.alarm]
        if self.problem and not self._lanes:
            self.problem, self._log_at = None, 0.0
            log.info("%s: no alarm is waiting any more", self.target.title, extra={"event": "delivery_resumed"})

    def _report(self, error: DeliveryError) -> None:
        self.problem = str(error)
        if time.monotonic() >= self._log_at:
            self._log_at = time.monotonic() + LOG_EVERY_S
            log.error("%s; retrying", self.problem, extra={"event": "delivery_failed"})


class Delivery:
    def __init__(self, config: Config) -> None:
        self._couriers: dict[str, _Courier] = {}
        self.configure(config)
        self._saved: tuple[Path, dict[str, list[dict[str, Any]]]] = self._outbox, {}
        with suppress(OSError, ValueError):
            self._saved = self._outbox, json.loads(self._outbox.read_bytes())
        for key, courier in self._couriers.items():
            for alarm in map(from_json, self._saved[1].get(key, ())):
                if isinstance(alarm, AlarmRecord):
                    courier.put(alarm)
        self._closing = threading.Event()
        self._saver = threading.Thread(target=self._keep_saving, name="outbox", daemon=True)
        self._saver.start()

    @property
    def problems(self) -> list[str]:
        return [problem for courier in self._couriers.values() if (problem := courier.problem)]

    def configure(self, config: Config) -> None:
        """A target that stays keeps its undelivered alarms."""
        # Daemons with different configurations may share the output directory.
        self._outbox = config.output.directory / f".outbox-{_digest(config.path)}.json"
        before, couriers = dict(self._couriers), {}
        for target in config.notify:
            key = _digest(target.webhook or target.command)
            while key in couriers:
                key += "+"
            couriers[key] = before.pop(key) if key in before else _Courier(target)
            couriers[key].target = target
        self._couriers = couriers
        for courier in before.values():
            courier.stop()

    def put(self, alarm: AlarmRecord) -> None:
        for courier in self._couriers.values():
            courier.put(alarm)

    def close(self, deadline: float) -> None:
        """Save what is still undelivered, waiting no longer than `deadline` on the monotonic clock."""
        for courier in self._couriers.values():
            courier.stop()
        self._closing.set()
        self._saver.join(max(0.0, deadline - time.monotonic()))

    def _keep_saving(self) -> None:
        closing = False
        while not closing:
            closing = self._closing.wait(SAVE_EVERY_S)
            outbox = self._outbox
            waiting = {key: alarms for key, courier in self._couriers.items() if (alarms := courier.waiting())}
            if (outbox, waiting) != self._saved:
                with suppress(OSError):  # The store reports a full disk.
                    if waiting:
                        with replacing(outbox) as partial:
                            partial.write_text(json.dumps(waiting))
                    if not waiting or outbox != self._saved[0]:
                        self._saved[0].unlink(missing_ok=True)
                    self._saved = outbox, waiting


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:8]
