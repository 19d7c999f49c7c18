"""The routes that look back: stored timelines, incidents and clips."""

import json
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import partial

from aiohttp import web

from streamseg.daemon.status import DaemonStatus, SourceStatus
from streamseg.daemon.web import history
from streamseg.daemon.web.readers import ReaderPool
from streamseg.errors import StreamsegError
from streamseg.timeline.utc import DAY_S, parse_utc

MAX_WINDOW_S = DAY_S + 3600
"""The longest local day."""
MAX_BINS = 4000
MAX_TIMELINES = 50
"""In one answer, so that no request keeps a reader for long."""


class HistoryApi:
    def __init__(self, daemon: DaemonStatus) -> None:
        self._daemon = daemon
        self._readers = ReaderPool()

    def mount(self, app: web.Application) -> None:
        app.cleanup_ctx.append(self._lifetime)
        app.router.add_get("/api/timeline", self._timeline)
        app.router.add_get("/api/timelines", self._timelines)
        app.router.add_get("/api/moment", self._moment)
        app.router.add_get("/api/incidents", self._incidents)
        app.router.add_get(r"/api/clips/{name:[^/]+\.mp3}", self._clip)

    async def _lifetime(self, _: web.Application) -> AsyncIterator[None]:
        yield
        self._readers.stop()

    async def _timeline(self, request: web.Request) -> web.Response:
        source = self._source(request.query.get("source", ""))
        return await self._answer(partial(history.timeline, source, *_window(request, 600), _bins(request)))

    async def _timelines(self, request: web.Request) -> web.Response:
        sources = [self._source(name) for name in request.query.getall("source", [""])]
        if len(sources) > MAX_TIMELINES:
            raise _refusal(web.HTTPBadRequest, f"give source at most {MAX_TIMELINES} times")
        return await self._answer(partial(history.timelines, sources, *_window(request, 600), _bins(request)))

    async def _moment(self, request: web.Request) -> web.Response:
        source = self._source(request.query.get("source", ""))
        at_utc, within_s = _time(request, "at"), max(0.0005, _number(request, "within", 0, 0, MAX_WINDOW_S / 2))
        return await self._answer(partial(history.moment, source, at_utc - within_s, at_utc + within_s))

    async def _incidents(self, request: web.Request) -> web.Response:
        names = dict.fromkeys(request.query.getall("source", self._daemon.sources))
        sources = [self._source(name) for name in names]
        return await self._answer(partial(history.incidents, sources, *_window(request, DAY_S)))

    async def _clip(self, request: web.Request) -> web.FileResponse:
        name = request.match_info["name"]
        if "/" in name or not name.isprintable():  # The route sees these only as escapes.
            raise _refusal(web.HTTPNotFound, f"no clip is named {name!r}")
        return web.FileResponse(self._source(request.query.get("source", "")).folder / "clips" / name)

    def _source(self, name: str) -> SourceStatus:
        if not (source := self._daemon.sources.get(name)):
            raise _refusal(web.HTTPNotFound, f"no source is named {name!r}")
        return source

    async def _answer(self, question: Callable[[], object]) -> web.Response:
        try:
            body = await self._readers.ask(question)
        except StreamsegError as error:
            raise _refusal(web.HTTPServiceUnavailable, str(error)) from None
        status = 503 if body.startswith(b'{"error"') else 200
        return web.Response(body=body, status=status, content_type="application/json")


def _window(request: web.Request, default_s: float) -> tuple[float, float]:
    end_utc = _time(request, "end")
    return end_utc - _number(request, "seconds", default_s, 1, MAX_WINDOW_S), end_utc


def _bins(request: web.Request) -> int:
    return int(_number(request, "bins", 1000, 1, MAX_BINS))


def _number(request: web.Request, key: str, default: float, least: float, most: float) -> float:
    with suppress(ValueError):
        if least <= (number := float(request.query.get(key, default))) <= most:
            return number
    raise _refusal(web.HTTPBadRequest, f"{key} must be a number from {least:g} to {most:g}")


def _time(request: web.Request, key: str) -> float:
    if key not in request.query:
        return round(time.time(), 3)
    with suppress(ValueError):
        if 0 < (utc_s := parse_utc(request.query[key].replace(" ", "+"))) < 1e11:  # An unescaped + arrives as a space.
            return utc_s
    raise _refusal(web.HTTPBadRequest, f"{key} must be a time such as 2026-03-01T06:00:00Z")


def _refusal(kind: type[web.HTTPError], message: str) -> web.HTTPError:
    return kind(text=json.dumps({"error": message}), content_type="application/json")
