"""HTTP and HTTPS for a source: redirects, passwords, cookies, gzip, and no wait past the feed's deadline.

Every request of a source goes through here, so every certificate is verified and no other scheme is ever opened.
The messages are written and parsed by `http.client`. The libraries above it refuse SHOUTcast's `ICY 200 OK`, wait for
ever on headers that drip, and respell `%2f` as `%2F`, which spoils a signed URL.
"""

import io
import math
import re
import select
import socket
import ssl
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import mktime_tz, parsedate_tz
from http.client import HTTPConnection, HTTPException, HTTPMessage, HTTPResponse, responses
from http.cookiejar import CookieJar
from typing import Any
from urllib.parse import SplitResult, quote, urljoin, urlsplit
from urllib.request import Request

from streamseg.audio.chunks import Chunks
from streamseg.live.events import Outage, Reason
from streamseg.live.feed import Feed
from streamseg.live.inputs.connections import Connection, Connections, Origin, basic_login
from streamseg.live.inputs.demux import CHUNK_BYTES
from streamseg.live.spec import HTTP_SCHEMES
from streamseg.version import __version__

MAX_REDIRECTS = 10
MAX_RETRY_AFTER_S = 600.0
_REDIRECTS = (301, 302, 303, 307, 308)
_POLL_S = 0.5
_AS_THEY_ARE = "%/:=&?~+!$,;'@()*[]|"
_NOT_READY = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
_CHUNK_HEADER = re.compile(rb"\s*+([0-9a-fA-F]++)[^\n]*+\n")
_HEADERS = {"User-Agent": f"streamseg/{__version__}", "Accept": "*/*"}


class ErrorStatus(Outage):
    def __init__(self, status: int, retry_after_s: float) -> None:
        super().__init__(Reason.HTTP_ERROR, f"the server answered {status} {responses.get(status, '')}".strip())
        self.status, self.retry_after_s = status, retry_after_s


class Reply:
    """A response whose headers have been read."""

    def __init__(self, url: str, connection: Connection, incoming: "_Watched") -> None:
        self.url = url
        """Where the redirects led."""
        self._connection, self._incoming = connection, incoming
        self.response = HTTPResponse(incoming, method="GET")  # type: ignore[arg-type]
        self.response.begin()
        self.gzipped = "gzip" in self.response.headers.get("Content-Encoding", "").lower()
        self._read_out = self.response.length == 0
        self._chunk_left, self._unparsed = 0, b""

    def chunks(self) -> Chunks:
        """The body, as it arrives."""
        return _gunzipped(self._received()) if self.gzipped else self._received()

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

    def read_ready(self) -> bytes:
        """What has come of an endless body, without waiting. It carries on from `chunks`, and raises at the end.

        It is not for a body that is `gzipped`. One call may leave more to read, of which TLS shows `select` nothing.
        """
        if not self._incoming.bypassed and not self.response.isclosed():
            self._incoming.bypassed, self._chunk_left = True, self.response.chunk_left or 0
            data = self.response.fp.read1()
        else:
            try:
                if self.response.isclosed() or not (data := self._connection.socket.recv(CHUNK_BYTES)):
                    raise _closed()
            except _NOT_READY:
                data = b""
        return self._unchunked(data) if self.response.chunked else data

    def release(self, connections: Connections) -> None:
        self.response.close()
        if self._read_out and not self.cut_short and not self.response.will_close:
            connections.keep(self._connection)
        else:
            self._connection.socket.close()

    def _received(self) -> Chunks:
        while chunk := self.response.read1(CHUNK_BYTES):
            yield chunk
        self._read_out = True

    def _unchunked(self, data: bytes) -> bytes:
        """`http.client` can undo chunked transfer only by waiting for the rest of a chunk's header."""
        data, at, body = self._unparsed + data, 0, []
        while at < len(data):
            if self._chunk_left:
                body.append(part := data[at : at + self._chunk_left])
                at, self._chunk_left = at + len(part), self._chunk_left - len(part)
            elif (header := _CHUNK_HEADER.match(data, at)) and (size := int(header[1], 16)):
                at, self._chunk_left = header.end(), size
            else:
                break
        self._unparsed = data[at:]
        if not body and (len(self._unparsed) > CHUNK_BYTES or _CHUNK_HEADER.match(self._unparsed)):
            raise _closed()
        return b"".join(body)


class Client:
    """The requests of one attempt to hear a source. Close it afterwards."""

    def __init__(self, feed: Feed) -> None:
        self._feed = feed
        self._connections = Connections(feed.spec.ca_file)
        self._logins: dict[Origin, str] = {}
        self._cookies = CookieJar()
        self._busy: dict[Origin, tuple[float, int]] = {}
        """The servers that sent `Retry-After`: until when, and with which status."""

    @contextmanager
    def get(self, url: str, headers: dict[str, str] | None = None, *, idle_s: float = math.inf) -> Iterator[Reply]:
        """Raises `TimeoutError` if the server is silent for `idle_s`."""
        for _ in range(MAX_REDIRECTS + 1):
            reply = self._request(url, headers or {}, idle_s)
            try:
                status, answer = reply.response.status, reply.response.headers
                if status in (200, 206):
                    yield reply
                    return
                if status not in _REDIRECTS or not (location := answer["Location"]):
                    if wait_s := retry_after_s(answer):
                        self._busy[Origin.of(urlsplit(url))] = time.monotonic() + wait_s, status
                    raise ErrorStatus(status, wait_s)
                url = join(url, quote(location, f"{_AS_THEY_ARE}#", "latin-1"))  # The header was read as Latin-1.
            finally:
                reply.release(self._connections)
        raise Outage(Reason.HTTP_ERROR, f"more than {MAX_REDIRECTS} redirects")

    def close(self) -> None:
        self._connections.close()

    def _request(self, url: str, headers: dict[str, str], idle_s: float) -> Reply:
        origin = Origin.of(parts := urlsplit(url))
        busy_until, status = self._busy.get(origin, (0.0, 0))
        if (wait_s := busy_until - time.monotonic()) > 0:
            raise ErrorStatus(status, wait_s)
        headers = _HEADERS | headers | self._login(parts)
        if kept := self._connections.take(origin):
            with suppress(ConnectionError, ssl.SSLError, HTTPException):  # Servers close idle connections.
                return self._exchange(kept, url, headers, idle_s)
        # A dead address must leave time for the host's next one.
        fresh = self._connections.open(origin, min(idle_s, self._feed.time_left() / 2))
        return self._exchange(fresh, url, headers, idle_s)

    def _exchange(self, connection: Connection, url: str, headers: dict[str, str], idle_s: float) -> Reply:
        try:
            parts = urlsplit(url)
            host = parts.netloc.rpartition("@")[2].encode("idna").decode()
            target = quote((parts.path or "/") + f"?{parts.query}" * bool(parts.query), _AS_THEY_ARE)
            request = Request(f"{parts.scheme}://{host}{target}", headers=headers | {"Host": host})
            self._cookies.add_cookie_header(request)
            writer = HTTPConnection(connection.origin.host, connection.origin.port)
            writer.sock = connection.socket
            target = target if connection.proxy_headers is None else request.full_url
            writer.request("GET", target, headers=dict(request.header_items()) | (connection.proxy_headers or {}))
            reply = Reply(url, connection, _Watched(self._feed, connection.socket, idle_s))
            self._cookies.extract_cookies(reply.response, request)
        except BaseException:
            connection.socket.close()
            raise
        return reply

    def _login(self, parts: SplitResult) -> dict[str, str]:
        """A password goes only to the server in whose URL it stood, or to its HTTPS port."""
        origin = Origin.of(parts)
        if login := basic_login(parts):
            self._logins[origin] = login
            if origin.port == 80:
                self._logins[Origin("https", origin.host, 443)] = login
        return {"Authorization": self._logins[origin]} if origin in self._logins else {}


def join(base: str, reference: str) -> str:
    """Where a playlist's entry or a redirect leads. Anything but HTTP is refused."""
    with suppress(ValueError):
        parts = urlsplit(url := urljoin(_marked(base), _marked(reference)).replace("\0", ""))
        if parts.scheme in HTTP_SCHEMES and parts.hostname and parts.port != 0:
            return url
    raise Outage(Reason.BAD_PLAYLIST, "the server points to something that is not an http or https URL")


def _marked(url: str) -> str:
    """With a NUL in each empty part of the path, which `urljoin` would drop."""
    parts = urlsplit(url)
    return parts._replace(path=re.sub("/(?=/)", "/\0", parts.path)).geturl() if "//" in parts.path else url


def retry_after_s(headers: HTTPMessage | Mapping[str, str]) -> float:
    """The header holds seconds, or a date on the server's clock."""
    text = headers.get("Retry-After", "").strip()
    try:
        if then := parsedate_tz(text):
            now = parsedate_tz(headers.get("Date", ""))
            seconds = mktime_tz(then) - (mktime_tz(now) if now else time.time())
        else:
            seconds = float(text)
    except (ValueError, OverflowError):
        return 0.0
    return min(seconds, MAX_RETRY_AFTER_S) if seconds > 0 else 0.0


def _gunzipped(chunks: Chunks) -> Chunks:
    """A chunk at a time, so that the caller's limit holds however well the body was compressed."""
    inflater = zlib.decompressobj(16 + zlib.MAX_WBITS)
    try:
        for chunk in chunks:
            while not inflater.eof and (data := inflater.decompress(chunk, CHUNK_BYTES)):
                chunk = inflater.unconsumed_tail
                yield data
    except zlib.error:
        raise Outage(Reason.HTTP_ERROR, "the server's answer is not valid gzip") from None
    if not inflater.eof:
        raise _closed()


def _closed() -> Outage:
    return Outage(Reason.DISCONNECTED, "the server closed the connection")


class _Watched(io.RawIOBase):
    """One response's bytes, with `ICY 200 OK` put right. It gives up at the deadline, however slowly they drip."""

    def __init__(self, feed: Feed, sock: socket.socket, idle_s: float) -> None:
        self._feed, self._socket, self._idle_s = feed, sock, idle_s
        self.bypassed = False
        """Whether the socket is now read directly, and no longer through here."""
        self._begun = False
        self._readable = select.poll()
        self._readable.register(sock, select.POLLIN)

    def makefile(self, _mode: str) -> io.BufferedReader:
        """All that `HTTPResponse` asks of a socket."""
        return io.BufferedReader(self, 1024)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._begun:
            return 0 if self.bypassed else self._receive(buffer)
        self._begun, size = True, 0
        while size < 3 and (count := self._receive(buffer[size:3])):
            size += count
        if buffer[:size] != b"ICY":
            return size
        buffer[:8] = b"HTTP/1.0"
        return 8

    def _receive(self, buffer: memoryview) -> int:
        give_up_at = time.monotonic() + self._idle_s
        while True:
            self._feed.time_left()
            try:
                return self._socket.recv_into(buffer)
            except _NOT_READY:
                if (left_s := give_up_at - time.monotonic()) <= 0:
                    raise TimeoutError from None
                self._readable.poll(min(left_s, _POLL_S) * 1000)
