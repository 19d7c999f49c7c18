"""The daemon's life: start, the audio loop, reloads, and the end.

The loop only computes. Disks, targets, the log, HTTP clients and the reading of a new configuration each have their
own thread, and a reload's changes are spread over as many steps as they need.
"""

import gc
import logging
import resource
import signal
import threading
import time
from collections import defaultdict, deque
from concurrent.futures import Future
from contextlib import suppress

from streamseg.daemon.alarms.delivery import Delivery
from streamseg.daemon.alarms.messages import trial_alarm
from streamseg.daemon.alarms.rules import Alarms, with_trips
from streamseg.daemon.alarms.supervisor import Supervisor, log_alarm
from streamseg.daemon.config import Config, HttpConfig
from streamseg.daemon.loading import load_config, missing_parts
from streamseg.daemon.status import DaemonStatus
from streamseg.daemon.storage.clips import ClipStore
from streamseg.daemon.storage.store import Store, StoredTimeline
from streamseg.daemon.systemd import Systemd
from streamseg.daemon.web.server import Server
from streamseg.errors import StreamsegError
from streamseg.live.monitor import STEP_S, Monitor, Update
from streamseg.secrets import redact
from streamseg.timeline.records import AlarmRecord
from streamseg.timeline.utc import DAY_S
from streamseg.version import __version__

PUBLISH_EVERY_S = 0.5
SAVE_ALARMS_EVERY_S = 5.0
CHANGES_PER_STEP_S = 0.03
"""The time in each step that goes to adding and removing sources."""
STOP_WITHIN_S = 4.0
LAST_WRITE_S = 2.0
"""The disk gets this long even if an overloaded machine has spent all of `STOP_WITHIN_S` on the last labels."""
NOT_MONITORED = "no longer monitored"
MAX_DOWNTIME_DAYS = 31
"""A longer downtime is recorded for its last days only, so that a wrong clock cannot make thousands of files."""

log = logging.getLogger(__name__)
_Prepared = tuple[Config, dict[str, StoredTimeline]]


class Service:
    """Making one locks the folders and binds the port, or raises."""

    def __init__(self, config: Config) -> None:
        self._deadline: float | None = None
        """When the process must be gone, on the monotonic clock. None until it is told to stop."""
        self._signals: set[int] = set()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1):
            signal.signal(number, self._note_signal)
        _raise_descriptor_limit()
        self._systemd, self._status, self._monitor = Systemd(), DaemonStatus(), Monitor()
        # An alarm is in the outbox before the timeline or the saved state show it, so that a kill cannot lose it.
        self._store, self._clips = Store(before_write=lambda: self._delivery.save()), ClipStore()
        self._config, self._timelines = config, self._open_timelines(config)
        self._server = Server(self._status, config.http)
        self._delivery = Delivery(config)
        self._running: dict[str, tuple[Supervisor, StoredTimeline]] = {}
        self._to_change: deque[str] = deque()
        self._reload: Future[_Prepared | None] | None = None
        self._publish_at = self._save_at = 0.0

    def run(self) -> bool:
        """Return when told to stop, with whether every record reached the disk."""
        try:
            self._start()
            while self._deadline is None:
                self._step()
        finally:
            written = self._stop()
        return written

    def _note_signal(self, number: int, _: object) -> None:
        self._signals.add(number)
        if number in (signal.SIGTERM, signal.SIGINT):
            self._deadline = self._deadline or time.monotonic() + STOP_WITHIN_S

    def _start(self) -> None:
        self._resume_alarms()
        self._adopt(self._config, self._timelines)
        while self._to_change:
            self._change_sources()
        self._publish()
        self._server.start()
        gc.freeze()  # What exists by now stays, and looking through it again would pause the loop.
        fields = {"event": "started", "version": __version__, "port": self._server.port}
        log.info("monitoring %s", self._config.summary, extra=fields)
        self._systemd.send("READY=1")

    def _step(self) -> None:
        updates, now = self._monitor.step(STEP_S), time.monotonic()
        for name, update in updates.items():
            self._take(name, update, now, "the recording ended" if update.ended else None)
        if signal.SIGUSR1 in self._signals:
            self._signals.discard(signal.SIGUSR1)
            log.info("sending a test alarm to %d targets", len(self._config.notify), extra={"event": "test_alarm"})
            self._delivery.put(trial_alarm())
        self._follow_reload()
        if now >= self._publish_at:
            self._publish_at = now + PUBLISH_EVERY_S
            self._publish()
        if now >= self._save_at:
            self._save_at = now + SAVE_ALARMS_EVERY_S
            for supervisor, timeline in self._running.values():
                self._store.save_state(timeline, supervisor.alarms.state())

    def _take(self, name: str, update: Update, now: float, closing: str | None = None) -> None:
        for notice in update.notices:
            log.warning("%s", notice, extra={"event": "notice", "source": name})
        supervisor, timeline = self._running[name]
        alarms, records = supervisor.take(update, now, closing), update.records
        self._announce(alarms)
        if alarms or records:
            extra = [*supervisor.restate(update), *alarms]
            self._store.add(timeline, [*records[:-1], *extra, records[-1]] if update.ended else [*records, *extra])
        if alarms or update.ended:
            self._store.save_state(timeline, supervisor.alarms.state())

    def _announce(self, alarms: list[AlarmRecord]) -> None:
        for alarm in alarms:
            self._delivery.put(alarm)
            log_alarm(alarm)

    def _resume_alarms(self) -> None:
        """Hand each open alarm back to its source, or clear it if that was removed while the daemon was stopped."""
        trips = defaultdict(list)
        for trip in self._delivery.trips:
            trips[trip.source].append(trip)
        for name, own in trips.items():
            if timeline := self._timelines.get(name):
                timeline.state = with_trips(timeline.state, own)
                continue
            with suppress(StreamsegError, OSError):  # Another daemon may have taken the source over.
                folder = self._config.output.directory / name
                timeline = self._store.open(folder) if folder.is_dir() else None
            state = with_trips(timeline.state if timeline else {}, own)
            end_utc = timeline.end_utc if timeline else None
            clears = Alarms(name, {}, state).close(end_utc or time.time(), NOT_MONITORED)
            self._announce(clears)
            if timeline:
                self._store.add(timeline, clears)
                self._store.save_state(timeline, {})

    def _publish(self) -> None:
        sources = {name: self._running[name][0].status() for name in self._config.sources if name in self._running}
        problems = (*self._store.problems, *self._clips.problems, *self._delivery.problems)
        self._status.publish(sources, problems)
        up, alarms = sum(each.up for each in sources.values()), sum(len(each.alarms) for each in sources.values())
        notes = (*problems, "the last reload failed") if self._status.reload_error else problems
        self._systemd.alive("; ".join((f"{up} of {len(sources)} sources up, {alarms} alarms", *notes)))

    def _stop(self) -> bool:
        self._deadline = self._deadline or time.monotonic() + STOP_WITHIN_S
        self._systemd.send("STOPPING=1")
        try:
            for name, update in self._monitor.close().items():
                self._take(name, update, time.monotonic())
        finally:
            deadline = max(self._deadline, time.monotonic() + LAST_WRITE_S)
            written = self._store.close(deadline)
            self._delivery.close(deadline)
            self._clips.close(deadline)
        if written:
            log.info("stopped", extra={"event": "stopped"})
        else:
            log.error("stopped with records that could not be written", extra={"event": "stopped"})
        return written

    def _follow_reload(self) -> None:
        if self._to_change:
            self._change_sources()
        elif self._reload is None:
            if signal.SIGHUP in self._signals:
                self._signals.discard(signal.SIGHUP)
                self._systemd.send("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
                self._reload = Future()
                threading.Thread(target=self._prepare_reload, args=(self._reload,), name="reload", daemon=True).start()
        elif self._reload.done():
            prepared, self._reload = self._reload.result(), None
            if prepared:
                self._adopt(*prepared)
                log.info("reloaded: %s", self._config.summary, extra={"event": "reloaded"})
            else:
                self._keep_folders()
            self._systemd.send("READY=1")

    def _prepare_reload(self, result: "Future[_Prepared | None]") -> None:
        """Do all that is slow or can fail, so that what is left for the loop is neither."""
        prepared = None
        try:
            config = load_config(self._config.path)
            timelines = self._open_timelines(config)
            self._move_server(config.http)
            prepared, self._status.reload_error = (config, timelines), None
        except (StreamsegError, OSError) as error:
            self._status.reload_error = redact(str(error))
            log.error("keeping the old configuration: %s", error, extra={"event": "reload_failed"})
        finally:
            result.set_result(prepared)

    def _open_timelines(self, config: Config) -> dict[str, StoredTimeline]:
        for part in missing_parts(config):
            log.warning("%s", part, extra={"event": "missing"})
        return {name: self._store.open(source.folder) for name, source in config.sources.items()}

    def _move_server(self, http: HttpConfig) -> None:
        old = self._server
        if http.listen == old.config.listen:
            old.config = http
            return
        old.stop()  # First, because the two addresses may overlap.
        try:
            self._server = Server(self._status, http)
        except StreamsegError:
            self._server = Server(self._status, old.config)
            self._server.start()
            raise
        self._server.start()

    def _adopt(self, config: Config, timelines: dict[str, StoredTimeline]) -> None:
        self._config, self._timelines = config, timelines
        self._delivery.configure(config)
        self._clips.keep([source.folder for source in config.sources.values()], config.output)
        self._to_change.extend({**self._running, **config.sources})

    def _change_sources(self) -> None:
        until = time.monotonic() + CHANGES_PER_STEP_S
        while self._to_change and time.monotonic() < until:
            self._change_source(self._to_change.popleft())
        if not self._to_change:
            self._keep_folders()

    def _change_source(self, name: str) -> None:
        source, alarm_state = self._config.sources.get(name), None
        if name in self._running:
            supervisor = self._running[name][0]
            if source and source.is_same_run(supervisor.source):
                supervisor.set_rules(source)
                return
            if not supervisor.ended:
                self._take(name, self._monitor.remove(name), time.monotonic(), None if source else NOT_MONITORED)
            alarm_state = supervisor.alarms.state()  # It goes along if the output directory has moved.
            del self._running[name]
        if source:
            timeline = self._timelines[name]
            days = min(MAX_DOWNTIME_DAYS, self._config.output.retention_days or MAX_DOWNTIME_DAYS)
            resume_utc = timeline.end_utc and max(timeline.end_utc, time.time() - days * DAY_S)
            self._monitor.add(source.spec, source.options, resume_utc)
            self._running[name] = Supervisor(source, alarm_state or timeline.state, self._clips.save), timeline

    def _keep_folders(self) -> None:
        folders = {source.folder for source in self._config.sources.values()}
        self._store.keep(folders, self._config.output.retention_days)


def _raise_descriptor_limit() -> None:
    """Each source needs three, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 1 << 16)), hard))
