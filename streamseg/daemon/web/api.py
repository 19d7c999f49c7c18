"""The page's files, and the routes about the present. A client that reads slowly gets the newest status less often."""

import asyncio
import json
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from aiohttp import web

from streamseg.daemon.status import DaemonStatus, SourceStatus
from streamseg.reports.colours import COLOURS, SPARE_COLOURS
from streamseg.timeline.utc import format_utc

EVENT_EVERY_S = 1.0
STATUS_KEPT_S = 0.2
"""All clients share one status, so that their number hardly matters."""
SEND_TIMEOUT_S = 30.0
_STATIC = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def mount_page(app: web.Application) -> None:
    async def send(body: bytes, content_type: str, _: web.Request) -> web.Response:
        return web.Response(body=body, content_type=content_type, charset="utf-8")

    for path in _STATIC.iterdir():
        if path.suffix in _TYPES:
            route = "/" if path.name == "index.html" else f"/{path.name}"
            app.router.add_get(route, partial(send, path.read_bytes(), _TYPES[path.suffix]))
    palette = json.dumps({"labels": COLOURS, "spare": SPARE_COLOURS}).encode()
    app.router.add_get("/api/colours", partial(send, palette, "application/json"))


class StatusApi:
    def __init__(self, daemon: DaemonStatus, is_admitted: Callable[[web.Request], bool]) -> None:
        """An event stream lasts while its request `is_admitted`, which a new token ends."""
        self._daemon, self._is_admitted = daemon, is_admitted
        self._json, self._json_at = b"", -STATUS_KEPT_S

    def mount(self, app: web.Application) -> None:
        app.router.add_get("/api/status", self._status)
        app.router.add_get("/api/events", self._events, allow_head=False)

    async def _status(self, _: web.Request) -> web.Response:
        return web.Response(body=self._status_json(), content_type="application/json")

    async def _events(self, request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"})
        await response.prepare(request)
        with suppress(ConnectionError, TimeoutError):
            while self._is_admitted(request):
                async with asyncio.timeout(SEND_TIMEOUT_S):
                    await response.write(b"event: status\ndata: %s\n\n" % self._status_json())
                await asyncio.sleep(EVENT_EVERY_S - time.monotonic() % EVENT_EVERY_S)
            return response
        if request.transport:
            request.transport.abort()
        return response

    def _status_json(self) -> bytes:
        if time.monotonic() - self._json_at >= STATUS_KEPT_S:
            daemon, now_utc = self._daemon, time.time()
            status = {
                "now_utc": format_utc(now_utc),
                "age_s": round(daemon.age_s, 1),
                "problems": daemon.problems,
                "reload_error": daemon.reload_error,
                "sources": [_describe(source, now_utc) for source in daemon.sources.values()],
            }
            self._json, self._json_at = json.dumps(status).encode(), time.monotonic()
        return self._json


def _describe(source: SourceStatus, now_utc: float) -> dict[str, Any]:
    return {
        "name": source.name,
        "up": source.up,
        "reason": source.reason,
        "detail": source.detail,
        "label": source.label,
        "level_dbfs": None if source.level_dbfs is None else round(source.level_dbfs, 1),
        "title": source.title,
        "lag_s": round(source.lag_s, 2),
        "alarms": [{"alarm": each.name, "since_utc": format_utc(each.since_utc)} for each in source.alarms],
        "stored_until_utc": None if source.open_since_utc is None else format_utc(source.open_since_utc),
        "unstored": [
            {"reason" if each.gap else "label": each.name, "end_utc": format_utc(each.end_utc)}
            for each in source.unstored(now_utc)
        ],
    }
