"""`/healthz` and `/metrics`, both made from the daemon's status when they are asked for."""

from collections.abc import Iterator

from aiohttp import web
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from streamseg.daemon.status import ENDED, DaemonStatus, SourceStatus
from streamseg.live.events import Reason
from streamseg.version import __version__

STUCK_AFTER_S = 10.0


def mount(app: web.Application, daemon: DaemonStatus) -> None:
    registry = CollectorRegistry()
    registry.register(_Metrics(daemon))
    ProcessCollector(registry=registry)

    async def metrics(_: web.Request) -> web.Response:
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=generate_latest(registry), headers=headers)

    async def healthz(request: web.Request) -> web.Response:
        """A station's trouble fails only the checks that ask about sources: restarting us would not mend it."""
        sources, problems = daemon.sources, list(daemon.problems)
        if (name := request.match_info.get("name")) is not None:
            if name not in sources:
                raise web.HTTPNotFound(text="No such source.\n")
            sources = {name: sources[name]}
        if daemon.age_s > STUCK_AFTER_S:
            problems.append(f"the audio loop has been stuck for {daemon.age_s:.0f} s")
        reasons = {name: status.reason or "connecting" for name, status in sources.items() if not status.up}
        down = {name: reason for name, reason in reasons.items() if reason != ENDED}
        alarms = {name: [alarm.name for alarm in status.alarms] for name, status in sources.items() if status.alarms}
        verdict = "failing" if problems else "degraded" if down or alarms else "ok"
        passes = verdict == "ok" or (verdict == "degraded" and request.path == "/healthz")
        report = {"status": verdict, "problems": problems, "sources": len(sources), "down": down, "alarms": alarms}
        return web.json_response(report, status=200 if passes else 503)

    app.router.add_get("/metrics", metrics)
    for path in ("/healthz", "/healthz/sources", "/healthz/sources/{name:.+}"):
        app.router.add_get(path, healthz)


class _Metrics(Collector):
    def __init__(self, daemon: DaemonStatus) -> None:
        self._status = daemon

    def collect(self) -> Iterator[Metric]:
        daemon = self._status
        yield InfoMetricFamily("streamseg", "The running release.", {"version": __version__})
        yield GaugeMetricFamily("streamseg_loop_age_seconds", "Time since the audio loop last ran.", daemon.age_s)
        yield GaugeMetricFamily("streamseg_problems", "Faults of the daemon that /healthz lists.", len(daemon.problems))
        yield from _source_metrics(list(daemon.sources.values()))


def _source_metrics(statuses: list[SourceStatus]) -> tuple[Metric, ...]:
    def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
        return GaugeMetricFamily(f"streamseg_source_{name}", meaning, labels=("source", *labels))

    def counter(name: str, meaning: str, label: str) -> CounterMetricFamily:
        return CounterMetricFamily(f"streamseg_source_{name}", meaning, labels=("source", label))

    up = gauge("up", "1 while audio arrives.")
    level = gauge("level_dbfs", "The latest RMS level. Absent while the source is down.")
    lag = gauge("lag_seconds", "How long the newest audio took from its reader through the engine.")
    label = gauge("label", "1 for the label that is on now, 0 for the others.", "label")
    alarm = gauge("alarm", "1 while the alarm is tripped.", "alarm")
    label_seconds = counter("label_seconds", "Audio that got each label.", "label")
    gaps = counter("gaps", "Gaps that began.", "reason")
    gap_seconds = counter("gap_seconds", "Time without usable audio.", "reason")
    for status in statuses:
        source = status.name
        up.add_metric([source], status.up)
        lag.add_metric([source], status.lag_s)
        if status.level_dbfs is not None:
            level.add_metric([source], status.level_dbfs)
        for name, seconds in status.totals.label_s.items():
            label.add_metric([source, name], name == status.label)
            label_seconds.add_metric([source, name], seconds)
        for reason in Reason:  # Each starts at 0, or Prometheus's `increase` would miss its first gap.
            gaps.add_metric([source, reason], status.totals.gaps.get(reason, 0))
            gap_seconds.add_metric([source, reason], status.totals.gap_s.get(reason, 0))
        for name in status.alarm_names:
            alarm.add_metric([source, name], any(active.name == name for active in status.alarms))
    return up, level, lag, label, alarm, label_seconds, gaps, gap_seconds
