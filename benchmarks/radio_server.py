"""A radio server that costs little CPU, so that it can share a machine with the daemon that is being timed.

It plays one programme on several mounts, each at another point of it. `/N` is a stream as Icecast sends it, with an
opening burst and ICY metadata. `/N/live.m3u8` is HLS.
"""

import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import av
import numpy as np

BURST_S = 4.0
SEND_EVERY_S = 0.09
"""Icecast sends 1,400 bytes at a time, which is this much of 128 kb/s."""
METADATA_EVERY_BYTES = 16_000
LISTED_SEGMENTS = 5


class Programme:
    """A bare MP3 or ADTS file, and the HLS segments beside it, if there are any."""

    def __init__(self, path: Path, segment_s: float) -> None:
        audio, step = path.read_bytes(), METADATA_EVERY_BYTES
        self.stream = b"\0".join(audio[at : at + step] for at in range(0, len(audio), step))
        with av.open(path) as container:
            sizes, lengths_s = zip(
                *(
                    (packet.size, float(packet.duration * packet.time_base))
                    for packet in container.demux()
                    if packet.size
                ),
                strict=True,
            )
        self._ends_s, self._end_bytes = np.cumsum([0, *lengths_s]), np.cumsum([0, *sizes])
        self.length_s = float(self._ends_s[-1])
        self.segments, self.segment_s = sorted(path.parent.glob("*.ts")), segment_s

    def offset(self, seconds: float) -> int:
        """How much of `stream` is on air after so long."""
        audio_bytes = int(np.interp(seconds, self._ends_s, self._end_bytes))
        return audio_bytes + audio_bytes // METADATA_EVERY_BYTES


class Mount:
    """Second `s` of the programme is on air at `origin + s` on the monotonic clock."""

    def __init__(self, programme: Programme, origin: float) -> None:
        self.programme, self.origin = programme, origin
        self.listeners: dict = {}
        """Each socket, and how much of the stream it has had."""
        self._sent_at: list[float] = []

    def send(self) -> None:
        self._sent_at.append(now := time.monotonic())
        end = self.programme.offset(now - self.origin)
        for listener, start in list(self.listeners.items()):
            try:
                listener.sendall(self.programme.stream[start:end])
                self.listeners[listener] = max(start, end)  # It may have joined since `end` was worked out.
            except OSError:  # It has left, or is too far behind.
                del self.listeners[listener]
                listener.close()

    def sent_at(self, programme_s: np.ndarray) -> np.ndarray:
        """When the server began to send these moments. On loopback that is when they arrived."""
        times = np.array(self._sent_at[:])
        return times[np.searchsorted(times, self.origin + programme_s).clip(max=len(times) - 1)]

    def playlist(self) -> bytes:
        segment_s = self.programme.segment_s
        end = int((time.monotonic() - self.origin) / segment_s)
        numbers = range(max(0, end - LISTED_SEGMENTS), end)
        head = f"#EXTM3U\n#EXT-X-TARGETDURATION:{segment_s:.0f}\n#EXT-X-MEDIA-SEQUENCE:{numbers.start}\n"
        return (head + "".join(f"#EXTINF:{segment_s},\n{number}.ts\n" for number in numbers)).encode()


class _Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        number, _, name = self.path[1:].partition("/")
        mount = self.server.mounts[int(number)]
        if not name:
            return self._join(mount)
        body = mount.playlist() if name.endswith(".m3u8") else mount.programme.segments[int(name[:-3])].read_bytes()
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
        return None

    def _join(self, mount: Mount) -> None:
        self.wfile.write(b"HTTP/1.0 200 OK\r\nicy-metaint: %d\r\n\r\n" % METADATA_EVERY_BYTES)
        on_air = mount.programme.offset(time.monotonic() - mount.origin)
        start = mount.programme.offset(time.monotonic() - mount.origin - BURST_S)
        self.wfile.write(mount.programme.stream[start - start % (METADATA_EVERY_BYTES + 1) : on_air])
        self.connection.setblocking(False)
        mount.listeners[self.connection] = on_air
        self.server.closing.wait()
        self.close_connection = True

    def log_message(self, *_: object) -> None:
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 1_024

    def handle_error(self, *_: object) -> None:
        """A daemon that stops hangs up."""


@contextmanager
def broadcasting(mounts: list[Mount], tls: ssl.SSLContext | None) -> Iterator[str]:
    """Yields the server's URL."""

    def send() -> None:
        while not server.closing.is_set():
            for mount in mounts:
                mount.send()
                time.sleep(SEND_EVERY_S / len(mounts))

    with _Server(("127.0.0.1", 0), _Request) as server:
        server.mounts, server.closing = mounts, threading.Event()
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        for work in (server.serve_forever, send):
            threading.Thread(target=work, daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.closing.set()
            server.shutdown()
