"""The HTTP server, on a thread of its own: health, metrics and the wall, behind one guard.

It reads nothing of the audio loop's but its status, and rations its own CPU time, so no client can slow the audio.
"""

import asyncio
import hmac
import logging
import math
import os
import socket
import threading
import time
from base64 import b64decode
from contextlib import suppress
from typing import Self
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from streamseg.daemon.config import HttpConfig, is_loopback
from streamseg.daemon.status import DaemonStatus
from streamseg.daemon.web import health
from streamseg.daemon.web.api import StatusApi, mount_page
from streamseg.daemon.web.history_api import HistoryApi
from streamseg.errors import StreamsegError

MAX_CONNECTIONS = 256
"""Beyond this the oldest is closed, so that idle clients cannot use up the descriptors that sources need."""
CPU_SHARE = 0.2
CPU_BURST_S = 0.2
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="streamseg", charset="UTF-8"'}


class Server:
    """Binds its address when made, and serves inside a `with` block or between `start` and `stop`."""

    def __init__(self, daemon: DaemonStatus, config: HttpConfig) -> None:
        self.config = config
        """May be replaced by one with the same address, to change the token."""
        self._status = daemon
        try:
            family, *_, address = socket.getaddrinfo(*config.address, type=socket.SOCK_STREAM)[0]
            self._socket = socket.create_server(address, family=family)
        except OSError as error:
            cause = error.strerror if isinstance(error, socket.gaierror) else os.strerror(error.errno or 0)
            raise StreamsegError(f"http.listen: cannot listen on {config.listen}: {cause}") from None
        self.port: int = self._socket.getsockname()[1]
        self._stopping = threading.Event()
        self._empty_at_s = -math.inf
        """The balance of CPU time, earned less used, at which the server has no credit left."""
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), name="http", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(2)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    async def _serve(self) -> None:
        logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
        app = web.Application(middlewares=[self._guard])
        app.on_response_prepare.append(_add_headers)
        health.mount(app, self._status)
        mount_page(app)
        StatusApi(self._status, self._is_admitted).mount(app)
        HistoryApi(self._status).mount(app)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.25, handler_cancellation=True)
        await runner.setup()

        def accept() -> asyncio.Protocol:
            assert runner.server
            for oldest in runner.server.connections[: 1 - MAX_CONNECTIONS]:
                if oldest.transport:
                    oldest.transport.abort()
            return runner.server()

        listener = await asyncio.get_running_loop().create_server(accept, sock=self._socket)
        while not self._stopping.is_set():
            self._ration_cpu()  # For work outside requests, such as event streams.
            await asyncio.sleep(0.05)
        listener.close()
        await runner.cleanup()

    def _ration_cpu(self) -> None:
        """Put the whole server to sleep if it has had more than its share of the interpreter."""
        balance_s = CPU_SHARE * time.monotonic() - time.thread_time()
        self._empty_at_s = max(self._empty_at_s, balance_s - CPU_BURST_S)
        if balance_s < self._empty_at_s:
            self._stopping.wait((self._empty_at_s - balance_s) / CPU_SHARE)

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        self._ration_cpu()
        if _is_from_another_site(request):
            raise web.HTTPForbidden(text="Requests from other web sites are refused.\n")
        if self._is_admitted(request):
            return await handler(request)
        if not self.config.token:
            raise web.HTTPForbidden(text="Use localhost or 127.0.0.1. Any other host name needs http.token.\n")
        # The page's own requests get no challenge, or the browser would open a password dialogue for each of them.
        challenge = {} if "X-Requested-With" in request.headers else _CHALLENGE
        raise web.HTTPUnauthorized(headers=challenge, text="Give the token as the password.\n")

    def _is_admitted(self, request: web.Request) -> bool:
        if token := self.config.token:
            return hmac.compare_digest(_offered_token(request), token.encode())
        # Any web site can point its own name at 127.0.0.1, but the browser still sends that name.
        return is_loopback(_host_name(request.headers.get("Host", "localhost")))


def _is_from_another_site(request: web.Request) -> bool:
    """Following a link is not: the site with the link never sees the answer."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site not in ("same-origin", "none") and request.headers.get("Sec-Fetch-Dest") != "document"
    origin = request.headers.get("Origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("Host")


def _host_name(header: str) -> str:
    with suppress(ValueError):
        return urlsplit(f"//{header}").hostname or ""
    return ""


def _offered_token(request: web.Request) -> bytes:
    scheme, _, value = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return b64decode(value).partition(b":")[2]
    return value.encode(errors="surrogateescape") if scheme.lower() == "bearer" else b""


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)


def _is_our_fault(record: logging.LogRecord) -> bool:
    """Keep malformed requests out of the log: anyone could flood it with them, and they may quote a token."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | ConnectionError))
