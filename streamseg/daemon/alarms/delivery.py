"""Hands every trip and clear to each target's courier, and keeps the outbox file, so that none is lost.

The outbox maps a digest of each target's address to its undelivered alarms, and `open` to the trips that have not
cleared. What waited for a target that has left the configuration goes to the next targets that join it: that is how a
corrected address looks from here.
"""

import hashlib
import json
import logging
import threading
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from streamseg.daemon.alarms.courier import GIVE_UP_AFTER_S, AlarmKey, Courier, log_abandoned
from streamseg.daemon.config import Config
from streamseg.files import replacing
from streamseg.timeline.records import CLEARED, TRIPPED, AlarmRecord, from_json, to_json
from streamseg.timeline.utc import format_utc

SAVE_EVERY_S = 0.2
_OPEN, _UNCLAIMED = "open", "unclaimed"

log = logging.getLogger(__name__)


class Delivery:
    """Tells the `[[notify]]` targets of alarms, across reloads, restarts and kills."""

    def __init__(self, config: Config) -> None:
        self._couriers: dict[str, Courier] = {}
        self._lock = threading.Lock()
        """Keeps a save from seeing half a change. Never held during I/O."""
        self._saving, self._unsaved, self._closing = threading.Lock(), threading.Event(), threading.Event()
        self._saved_in = self._outbox = _outbox_of(config)
        self._save_problem: str | None = None
        waiting = _read(self._outbox)
        self._open: dict[AlarmKey, AlarmRecord] = {(trip.source, trip.alarm): trip for trip in waiting.pop(_OPEN, ())}
        self._unclaimed: list[AlarmRecord] = []
        self._assign(config, waiting)
        self._saver = threading.Thread(target=self._keep_saving, name="outbox", daemon=True)
        self._saver.start()

    @property
    def problems(self) -> list[str]:
        problems = list(filter(None, (*(courier.problem for courier in self._couriers.values()), self._save_problem)))
        if not self._saver.is_alive():
            problems.append("the thread that saves undelivered alarms has died; restart the daemon")
        return problems

    @property
    def trips(self) -> list[AlarmRecord]:
        """Of the alarms that have not cleared, also those of earlier runs."""
        return list(self._open.values())

    def configure(self, config: Config) -> None:
        with self._lock:
            self._outbox = _outbox_of(config)
            self._assign(config, {key: courier.waiting() for key, courier in self._couriers.items()})

    def put(self, alarm: AlarmRecord) -> None:
        with self._lock:
            if alarm.state == TRIPPED:
                self._open[alarm.source, alarm.alarm] = alarm
            elif alarm.state == CLEARED:
                self._open.pop((alarm.source, alarm.alarm), None)
                if any(_incident(each) == _incident(alarm) for each in self._unclaimed):
                    self._unclaimed.append(alarm)
            for courier in self._couriers.values():
                courier.put(alarm)
            self._unsaved.set()

    def save(self) -> None:
        """Bring the outbox up to date. This waits for the disk."""
        with self._saving:
            if not self._unsaved.is_set():
                return
            with self._lock:
                self._unsaved.clear()
                outbox, lists = self._outbox, {key: courier.waiting() for key, courier in self._couriers.items()}
                lists |= {_OPEN: self.trips, _UNCLAIMED: list(self._unclaimed)}
            try:
                if any(lists.values()):
                    parts = (f'"{key}": [{", ".join(map(_json, alarms))}]' for key, alarms in lists.items())
                    with replacing(outbox) as partial:
                        partial.write_text(f"{{{', '.join(parts)}}}")
                if not any(lists.values()) or outbox != self._saved_in:
                    self._saved_in.unlink(missing_ok=True)
                self._saved_in, self._save_problem = outbox, None
            except OSError as error:
                self._save_problem = f"cannot save undelivered alarms: {outbox.parent}: {error.strerror}"
                self._unsaved.set()

    def close(self, deadline: float) -> None:
        """Save what is still undelivered, waiting no longer than `deadline` on the monotonic clock."""
        for courier in self._couriers.values():
            courier.stop()
        self._closing.set()
        self._saver.join(max(0.0, deadline - time.monotonic()))

    def _assign(self, config: Config, waiting: dict[str, list[AlarmRecord]]) -> None:
        """Give each target a courier. `waiting` has a key for each of the targets so far."""
        before, couriers, joined = dict(self._couriers), {}, []
        for target in config.notify:
            key = _digest(target.webhook or target.url or target.command)
            while key in couriers:
                key += "+"
            courier = couriers[key] = before.pop(key) if key in before else Courier(target, self._unsaved.set)
            if key not in waiting:
                joined.append(courier)
            elif key not in self._couriers:
                for alarm in waiting[key]:
                    courier.put(alarm)
            waiting.pop(key, None)
        for courier in before.values():
            courier.stop()
        left = dict.fromkeys([*self._unclaimed, *(alarm for alarms in waiting.values() for alarm in alarms)])
        self._unclaimed = []
        for alarm in sorted(left, key=lambda alarm: alarm.start_utc):
            if time.time() - alarm.start_utc > GIVE_UP_AFTER_S:
                log_abandoned(alarm, "its target is no longer configured")
            elif not joined:
                self._unclaimed.append(alarm)
            else:
                for courier in joined:
                    courier.put(alarm)
        for target, courier in zip(config.notify, couriers.values(), strict=True):
            courier.configure(target, self.trips)
        self._couriers = couriers
        self._unsaved.set()

    def _keep_saving(self) -> None:
        closing = False
        while not closing:
            closing = self._closing.wait(SAVE_EVERY_S)
            self.save()


def _incident(alarm: AlarmRecord) -> tuple[str, str, str]:
    return alarm.source, alarm.alarm, format_utc(alarm.since_utc)


def _outbox_of(config: Config) -> Path:
    """Daemons with different configurations may share the output directory."""
    return config.output.directory / f".outbox-{_digest(config.path)}.json"


def _read(outbox: Path) -> dict[str, list[AlarmRecord]]:
    try:
        with suppress(FileNotFoundError):
            lists = {key: list(map(from_json, alarms)) for key, alarms in json.loads(outbox.read_bytes()).items()}
            return {key: [each for each in found if isinstance(each, AlarmRecord)] for key, found in lists.items()}
    except (OSError, ValueError) as error:
        log.error("%s cannot be read, and its alarms are lost: %s", outbox, error, extra={"event": "delivery_failed"})
    return {}


@lru_cache(maxsize=8192)  # When many sources fail together, the same records are saved again and again.
def _json(alarm: AlarmRecord) -> str:
    return json.dumps(to_json(alarm))


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:8]
