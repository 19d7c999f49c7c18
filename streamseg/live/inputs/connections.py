"""The sockets under one source's HTTP requests: TLS, proxies, and keeping them open from one request to the next."""

import re
import socket
import ssl
from base64 import b64encode
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import SplitResult, unquote_to_bytes, urlsplit
from urllib.request import getproxies, proxy_bypass

MAX_KEPT = 4
"""Playlists, keys and segments may each have a server of their own."""
_LOOPBACK = re.compile(r"localhost|::1|127(\.\d+){3}")


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    @classmethod
    def of(cls, url: SplitResult) -> Self:
        return cls(url.scheme, url.hostname or "", url.port or (443 if url.scheme == "https" else 80))


@dataclass(frozen=True)
class Connection:
    origin: Origin
    socket: socket.socket
    """It does not block."""
    proxy_headers: dict[str, str] | None
    """None unless it leads to a proxy that must be told each request's whole URL."""


class Connections:
    """Opens connections, and holds those that can serve another request."""

    def __init__(self, ca_file: Path | None) -> None:
        self._ca_file = ca_file
        self._kept: dict[Origin, Connection] = {}

    def open(self, origin: Origin, timeout_s: float) -> Connection:
        """`timeout_s` is for each of the host's addresses."""
        proxy = proxy_for(origin)
        peer = Origin.of(proxy) if proxy else origin
        headers = {"Proxy-Authorization": login} if proxy and (login := basic_login(proxy)) else {}
        if "https" in (origin.scheme, peer.scheme):
            context = tls_context(self._ca_file, self._ca_file.stat().st_mtime_ns if self._ca_file else 0)
            opener: HTTPConnection = HTTPSConnection(peer.host, peer.port, timeout=timeout_s, context=context)
        else:
            opener = HTTPConnection(peer.host, peer.port, timeout_s)
        if proxy and origin.scheme == "https":
            opener.set_tunnel(origin.host.encode("idna").decode(), origin.port, headers)
        with closing(opener):
            opener.connect()
            opened, opener.sock = opener.sock, None
        opened.setblocking(False)
        return Connection(origin, opened, headers if proxy and origin.scheme == "http" else None)

    def take(self, origin: Origin) -> Connection | None:
        """A kept connection. The server may have closed it meanwhile."""
        return self._kept.pop(origin, None)

    def keep(self, connection: Connection) -> None:
        self._kept[connection.origin] = connection
        if len(self._kept) > MAX_KEPT:
            self._kept.pop(next(iter(self._kept))).socket.close()

    def close(self) -> None:
        while self._kept:
            self._kept.popitem()[1].socket.close()


def basic_login(url: SplitResult) -> str | None:
    """The user and password in a URL, as the value of a header."""
    if not (url.username or url.password):
        return None
    pair = unquote_to_bytes(f"{url.username}:{url.password or ''}")
    return f"Basic {b64encode(pair).decode()}"


@cache
def tls_context(ca_file: Path | None, _changed_ns: int) -> ssl.SSLContext:
    """Verifies the chain, the dates and the name. Shared, since the system's certificates take about a megabyte."""
    context = ssl.create_default_context(cafile=ca_file)
    # As curl does, on every Python. From 3.13 the default refuses the CA that plain `openssl req -x509` makes.
    context.verify_flags = context.verify_flags & ~ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def proxy_for(origin: Origin) -> SplitResult | None:
    if _LOOPBACK.fullmatch(origin.host) or not (url := getproxies().get(origin.scheme)):
        return None
    return None if proxy_bypass(f"{origin.host}:{origin.port}") else urlsplit(url if "://" in url else f"http://{url}")
