"""The wall's routes. Nothing is queued for a client: one that reads slowly gets the newest status less often."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from aiohttp import web

from streamseg.daemon.status import DaemonStatus, SourceStatus
from streamseg.daemon.web.historian import Historian
from streamseg.reports.colours import COLOURS, SPARE_COLOURS
from streamseg.timeline.utc import DAY_S, format_utc, parse_utc

EVENT_EVERY_S = 1.0
STATUS_KEPT_S = 0.2
"""All clients share one status, so that their number hardly matters."""
SEND_TIMEOUT_S = 30.0
MAX_WINDOW_S = DAY_S + 3600
"""The longest local day."""
MAX_BINS = 4000
_STATIC = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


def mount(app: web.Application, board: DaemonStatus) -> None:
    api = _Api(board)
    app.cleanup_ctx.append(api.lifetime)
    for name in ("status", "events", "timeline", "colours"):
        app.router.add_get(f"/api/{name}", getattr(api, name), allow_head=name != "events")
    for path in _STATIC.iterdir():
        if path.suffix in _TYPES:
            route = "/" if path.name == "index.html" else f"/{path.name}"
            app.router.add_get(route, partial(_send_file, path.read_bytes(), _TYPES[path.suffix]))


async def _send_file(body: bytes, content_type: str, _: web.Request) -> web.Response:
    return web.Response(body=body, content_type=content_type, charset="utf-8")


class _Api:
    def __init__(self, board: DaemonStatus) -> None:
        self._status = board
        self._historian = Historian()
        self._json, self._json_at = b"", -STATUS_KEPT_S

    async def lifetime(self, _: web.Application) -> AsyncIterator[None]:
        yield
        await self._historian.stop()

    async def status(self, _: web.Request) -> web.Response:
        return web.Response(body=self._status_json(), content_type="application/json")

    async def colours(self, _: web.Request) -> web.Response:
        return web.json_response({"labels": COLOURS, "spare": SPARE_COLOURS})

    async def events(self, request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"})
        await response.prepare(request)
        with suppress(ConnectionError, TimeoutError):
            while True:
                async with asyncio.timeout(SEND_TIMEOUT_S):
                    await response.write(b"event: status\ndata: %s\n\n" % self._status_json())
                await asyncio.sleep(EVENT_EVERY_S - time.monotonic() % EVENT_EVERY_S)
        if request.transport:
            request.transport.abort()
        return response

    async def timeline(self, request: web.Request) -> web.Response:
        name = request.query.get("source", "")
        if not (status := self._status.sources.get(name)):
            return _refusal(404, f"no source is named {name!r}")
        try:
            length_s, bins = _number(request, "seconds", 600, MAX_WINDOW_S), _number(request, "bins", 1000, MAX_BINS)
            end_utc = _end_utc(request)
        except ValueError as error:
            return _refusal(400, str(error))
        answer = await self._historian.ask(name, status.folder, end_utc - length_s, end_utc, int(bins))
        if isinstance(answer, str):
            return _refusal(503, answer)
        return web.Response(body=answer, content_type="application/json")

    def _status_json(self) -> bytes:
        if time.monotonic() - self._json_at >= STATUS_KEPT_S:
            status = {
                "now_utc": format_utc(time.time()),
                "age_s": round(self._status.age_s, 1),
                "problems": self._status.problems,
                "sources": [_describe(status) for status in self._status.sources.values()],
            }
            self._json, self._json_at = json.dumps(status).encode(), time.monotonic()
        return self._json


def _describe(status: SourceStatus) -> dict[str, Any]:
    return {
        "name": status.name,
        "up": status.up,
        "reason": status.reason,
        "label": status.label,
        "level_dbfs": None if status.level_dbfs is None else round(status.level_dbfs, 1),
        "title": status.title,
        "lag_s": round(status.lag_s, 2),
        "alarms": [{"alarm": name, "since_utc": format_utc(since_utc)} for name, since_utc in status.alarms],
        "stored_until_utc": None if status.open_since_utc is None else format_utc(status.open_since_utc),
    }


def _number(request: web.Request, key: str, default: float, limit: float) -> float:
    with suppress(ValueError):
        if 1 <= (number := float(request.query.get(key, default))) <= limit:
            return number
    raise ValueError(f"{key} must be a number from 1 to {limit}")


def _end_utc(request: web.Request) -> float:
    with suppress(ValueError):
        text = request.query.get("end", format_utc(time.time()))
        if 0 < (end_utc := parse_utc(text.replace(" ", "+"))) < 1e11:  # An unescaped + arrives as a space.
            return end_utc
    raise ValueError("end must be a time such as 2026-03-01T06:00:00Z")


def _refusal(status: int, message: str) -> web.Response:
    return web.json_response({"error": message}, status=status)
