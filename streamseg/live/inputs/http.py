"""HTTP and HTTPS for a reader: SHOUTcast's status line, redirects, passwords, and no wait past the feed's deadline.

Every request of a source goes through here, so every certificate is verified and no other scheme is ever opened.
"""

import io
import re
import select
import socket
import ssl
import time
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from http.client import HTTPConnection, HTTPResponse, HTTPSConnection, responses
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, quote, unquote_to_bytes, urljoin, urlsplit
from urllib.request import (
    AbstractHTTPHandler,
    HTTPCookieProcessor,
    OpenerDirector,
    ProxyHandler,
    Request,
    UnknownHandler,
)

from streamseg.live.events import Outage, Reason, Timing
from streamseg.live.feed import TICK_S, Feed
from streamseg.live.inputs.demux import CHUNK_BYTES, Chunks
from streamseg.live.spec import HTTP_SCHEMES
from streamseg.version import __version__

MAX_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)
_POLL_S = 0.5
_REST_S = 0.99 * TICK_S
_AS_THEY_ARE = "%/:=&?~+!$,;'@()*[]|"
_LOOPBACK = re.compile(r"localhost|::1|127(\.\d+){3}")


@dataclass(frozen=True)
class Reply:
    url: str
    """Where the redirects led."""
    response: HTTPResponse

    def chunks(self) -> Chunks:
        """The body, as it arrives."""
        return iter(partial(self.response.read1, CHUNK_BYTES), b"")

    @property
    def cut_short(self) -> bool:
        return bool(self.response.length)

    def gather(self, chunks: Chunks, limit_bytes: int, what: str) -> bytes:
        body = bytearray()
        for chunk in chunks:
            body += chunk
            if len(body) > limit_bytes:
                raise Outage(Reason.BAD_PLAYLIST, f"{what} is larger than {limit_bytes >> 20} MiB")
        if self.cut_short:
            raise Outage(Reason.DISCONNECTED, f"the server closed the connection in the middle of {what}")
        return bytes(body)


class Client:
    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._logins: dict[tuple[str, str | None, int], str] = {}
        self._handlers = _Connector(feed), HTTPCookieProcessor(), UnknownHandler()

    @contextmanager
    def get(self, url: str, headers: dict[str, str] | None = None) -> Iterator[Reply]:
        for _ in range(MAX_REDIRECTS + 1):
            with self._request(url, headers or {}) as response:
                if response.status in _REDIRECTS and (location := response.headers["Location"]):
                    # The header was read as Latin-1.
                    url = join(url, quote(location, f"{_AS_THEY_ARE}#", "latin-1"))
                    continue
                if response.status not in (200, 206):
                    phrase = responses.get(response.status, "")
                    raise Outage(Reason.HTTP_ERROR, f"the server answered {response.status} {phrase}".strip())
                yield Reply(url, response)
                return
        raise Outage(Reason.HTTP_ERROR, f"more than {MAX_REDIRECTS} redirects")

    def _request(self, url: str, headers: dict[str, str]) -> HTTPResponse:
        parts = urlsplit(url)
        headers = headers | self._login(parts) | {"User-Agent": f"streamseg/{__version__}", "Accept": "*/*"}
        target = quote(parts.path or "/", _AS_THEY_ARE) + (f"?{quote(parts.query, _AS_THEY_ARE)}" * bool(parts.query))
        request = Request(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{target}", headers=headers)
        opener = OpenerDirector()
        for handler in (*self._handlers, ProxyHandler({} if _LOOPBACK.fullmatch(parts.hostname or "") else None)):
            opener.add_handler(handler)
        # The time-out is for each of a host's addresses: a dead one must leave time for the next.
        response: HTTPResponse = opener.open(request, timeout=self._feed.time_left() / 2)
        return response

    def _login(self, parts: SplitResult) -> dict[str, str]:
        """A password goes only to the server in whose URL it stood, or to its HTTPS port."""
        origin = parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
        if parts.username or parts.password:
            pair = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
            self._logins[origin] = f"Basic {b64encode(pair).decode()}"
            if origin[2] == 80:
                self._logins["https", parts.hostname, 443] = self._logins[origin]
        return {"Authorization": self._logins[origin]} if origin in self._logins else {}


def join(base: str, reference: str) -> str:
    """Where a playlist's entry or a redirect leads. Anything but HTTP is refused."""
    try:
        parts = urlsplit(url := urljoin(base, reference))
        if parts.scheme in HTTP_SCHEMES and parts.hostname and parts.port != 0:
            return url
    except ValueError:
        pass
    raise Outage(Reason.BAD_PLAYLIST, "the server points to something that is not an http or https URL")


@cache
def _tls(ca_file: Path | None, _changed_ns: int) -> ssl.SSLContext:
    """Shared, since the system's certificates take about a megabyte."""
    return ssl.create_default_context(cafile=ca_file)


class _Connector(AbstractHTTPHandler):
    http_request = https_request = AbstractHTTPHandler.do_request_

    def __init__(self, feed: Feed) -> None:
        super().__init__()
        self._feed = feed

    def http_open(self, request: Request) -> HTTPResponse:
        return self.do_open(partial(self._connection, HTTPConnection), request)

    def https_open(self, request: Request) -> HTTPResponse:
        ca_file = self._feed.spec.ca_file
        context = _tls(ca_file, ca_file.stat().st_mtime_ns if ca_file else 0)
        return self.do_open(partial(self._connection, HTTPSConnection), request, context=context)

    def _connection(self, kind: type[HTTPConnection], host: str, **settings: Any) -> Any:
        def response(sock: socket.socket, *arguments: Any, **more: Any) -> HTTPResponse:
            made = HTTPResponse(sock, *arguments, **more)
            made.fp = io.BufferedReader(_Watched(self._feed, sock, made.fp), 1024)
            return made

        connection: Any = kind(host, **settings)
        connection.response_class = response
        return connection


class _Watched(io.RawIOBase):
    """A socket's bytes, with `ICY 200 OK` put right. It gives up at the deadline, however slowly they drip."""

    def __init__(self, feed: Feed, sock: socket.socket, holder: io.BufferedReader) -> None:
        """`holder` is a file of the socket's. While it is open, closing the socket is put off."""
        self._feed, self._socket, self._holder = feed, sock, holder
        self._begun = False
        self._woke_at, self._heard_s = 0.0, feed.heard_s
        self._readable = select.poll()
        self._readable.register(sock, select.POLLIN)
        self._timeout_s = sock.gettimeout()
        sock.setblocking(False)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._begun:
            return self._receive(buffer)
        self._begun, size = True, 0
        while size < 3 and (count := self._receive(buffer[size:3])):
            size += count
        if buffer[:size] != b"ICY":
            return size
        buffer[:8] = b"HTTP/1.0"
        return 8

    def close(self) -> None:
        if not self.closed:
            self._socket.settimeout(self._timeout_s)  # After a proxy's answer, TLS carries on with this socket.
            self._holder.close()
        super().close()

    def _receive(self, buffer: memoryview) -> int:
        while True:
            self._feed.time_left()
            try:
                return self._socket.recv_into(buffer)
            except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
                self._wait()

    def _wait(self) -> None:
        """After a block of audio, sleep until the next can be whole.

        Waking for each packet would cost as much as decoding it: a server sends to all its listeners at once, and
        their threads then pass the interpreter lock around for every frame.
        """
        if self._heard_s != self._feed.heard_s and self._feed.timing is Timing.LIVE:
            self._heard_s, self._woke_at = self._feed.heard_s, self._woke_at + _REST_S
            time.sleep(max(0.0, self._woke_at - time.monotonic()))
        else:
            self._readable.poll(_POLL_S * 1000)
            self._woke_at = time.monotonic()
