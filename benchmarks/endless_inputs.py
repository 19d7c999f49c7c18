"""Each kind of live input, with a sender that never stops and goes as fast as it is read. For `benchmarks.week`."""

import itertools
import os
import socket
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from streamseg.live.inputs import card
from streamseg.live.spec import SourceSpec
from tests import servers
from tests.support import AUDIO, ffmpeg

AAC = ("-c:a", "aac", "-ar", 48_000)
SEGMENT_S, NEW_SEGMENTS = 2, 30
AHEAD_S = 4.0
"""How far a UDP sender may be ahead of its receiver. It is more than FFmpeg probes, and less than a socket holds."""


class Inputs:
    """Each public method starts a sender, and gives the source that hears it."""

    def __init__(self, stack: ExitStack, folder: Path) -> None:
        self._stack, self._folder = stack, folder
        self.heard_s = 0.0
        """Kept up to date by the receiver."""

    def mp3(self) -> SourceSpec:
        audio, title = servers.encoded(), b"\2" + b"StreamTitle='Title';".ljust(32, b"\0")
        return self._stream(audio + title, icy_metaint=len(audio))

    def aac_over_tls(self) -> SourceSpec:
        return self._stream(servers.encoded(*AAC, "-f", "adts"), secure=True)

    def ogg(self) -> SourceSpec:
        return self._stream(servers.encoded("-c:a", "copy", "-f", "ogg"))

    def hls_ts(self) -> SourceSpec:
        return self._hls("mpegts")

    def hls_fmp4(self) -> SourceSpec:
        return self._hls("fmp4")

    def hls_aes(self) -> SourceSpec:
        (self._folder / "key").write_bytes(bytes(16))
        (info := self._folder / "key.info").write_text(f"key\n{self._folder}/key\n{'0' * 32}\n")
        return self._hls("mpegts", "-hls_key_info_file", info)

    def udp(self) -> SourceSpec:
        data = servers.encoded("-c:a", "mp2", "-b:a", "64k", "-muxrate", 100_000, "-f", "mpegts")
        packets = [data[at : at + 1316] for at in range(0, len(data), 1316)]
        return self._datagrams("udp", itertools.cycle(packets), 40 / len(packets))

    def rtp(self) -> SourceSpec:
        audio = servers.encoded("-ar", 8000, "-ac", 1, "-f", "mulaw")
        heads = (b"\x80\0" + (n % 2**16).to_bytes(2) + (n * 800 % 2**32).to_bytes(4) for n in itertools.count())
        bodies = itertools.cycle(audio[at : at + 800] for at in range(0, len(audio) - 800, 800))
        return self._datagrams("rtp", (head + b"ssrc" + body for head, body in zip(heads, bodies, strict=True)), 0.1)

    def rtsp(self) -> SourceSpec:
        servers.Request.stream = lambda request, data, *_: _repeat(request.wfile.write, data)
        return _source(self._stack.enter_context(servers.rtsp_server()))

    def file(self) -> SourceSpec:
        return _source(str(AUDIO / "speech.opus"), loop=True, speed=float("inf"))

    def stdin(self) -> SourceSpec:
        ours, theirs = os.pipe()
        os.dup2(ours, 0)
        _in_background(_repeat, os.fdopen(theirs, "wb").write, servers.encoded())
        return _source("-")

    def sound_server(self) -> SourceSpec:
        """A real server keeps real time, so two scripts stand in for its programs."""
        (raw := self._folder / "raw").write_bytes(servers.encoded("-ar", 48_000, "-ac", 1, "-f", "f32le"))
        scripts = {"pactl": r"printf '0\tair\t-\ts16le 1ch 48000Hz\n'", "parec": f"while cat {raw}; do :; done"}
        for name, script in scripts.items():
            (self._folder / name).write_text(f"#!/bin/sh\n{script}\n")
            (self._folder / name).chmod(0o755)
        os.environ["PATH"] = f"{self._folder}:{os.environ['PATH']}"
        return _source("mic:air")

    def card(self) -> SourceSpec:
        """PortAudio on ALSA's null device, which never waits. Its callback waits for the reader instead."""
        take = card._Capture._take

        def take_when_read(capture: card._Capture, *arguments: object) -> None:
            while any(tap.qsize() > 20 for tap in capture.taps):
                time.sleep(0.002)
            take(capture, *arguments)

        card._Capture._take = take_when_read
        (config := self._folder / "alsa.conf").write_text("pcm.default { type null }\n")
        os.environ |= {"ALSA_CONFIG_PATH": str(config), "PULSE_SERVER": f"unix:{self._folder}/none"}
        return _source("mic")

    def _stream(self, data: bytes, *, secure: bool = False, **headers: int) -> SourceSpec:
        ca_file, tls = servers.certify(self._folder) if secure else (None, None)
        routes = {"/": lambda request: (request.head(**headers), _repeat(request.wfile.write, data))}
        return _source(self._stack.enter_context(servers.http_server(routes, tls=tls)).url, ca_file=ca_file)

    def _hls(self, kind: str, *options: object) -> SourceSpec:
        """One segment again and again. The playlist begins with the last one that was read."""
        output = ("-f", "hls", "-hls_segment_type", kind, "-hls_time", 2 * SEGMENT_S, *options, self._folder / "a.m3u8")
        ffmpeg("-i", AUDIO / "speech.opus", "-t", SEGMENT_S, *AAC, *output)
        *head, _, name, _ = (self._folder / "a.m3u8").read_text().splitlines()
        head = [line for line in head if "MEDIA-SEQUENCE" not in line]
        segment, last_read = (self._folder / name).read_bytes(), 0

        def answer(request: servers.Request, body: bytes) -> None:
            request.server.requests.clear()
            request.close_connection = False
            request.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

        def playlist(request: servers.Request) -> None:
            listed = (f"#EXTINF:{SEGMENT_S},\nsegment?{last_read + step}" for step in range(NEW_SEGMENTS))
            answer(request, "\n".join((*head, f"#EXT-X-MEDIA-SEQUENCE:{last_read}", *listed)).encode())

        def numbered(request: servers.Request) -> None:
            nonlocal last_read
            last_read = int(request.path.partition("?")[2])
            if kind != "fmp4":
                return answer(request, segment)
            # FFmpeg drops an MP4 fragment whose time it has seen.
            ticks, at = last_read * 95 * 1024, segment.index(b"tfdt") + 8
            return answer(request, segment[segment.index(b"moof") - 4 : at] + ticks.to_bytes(8) + segment[at + 8 :])

        routes = {f"/{path.name}": servers.document(path.read_bytes()) for path in self._folder.iterdir()}
        return _source(
            self._stack.enter_context(servers.http_server(routes | {"/": playlist, "/segment": numbered})).url
        )

    def _datagrams(self, scheme: str, packets: object, packet_s: float) -> SourceSpec:
        address = "127.0.0.1", servers.free_port(socket.SOCK_DGRAM)

        def send() -> None:
            sender, sent_s = socket.socket(type=socket.SOCK_DGRAM), 0.0
            for packet in packets:
                give_up_at = time.monotonic() + 0.1
                while sent_s > self.heard_s + AHEAD_S and time.monotonic() < give_up_at:
                    time.sleep(0.001)
                sender.sendto(packet, address)
                sent_s = (sent_s if time.monotonic() < give_up_at else self.heard_s) + packet_s

        _in_background(send)
        return _source(f"{scheme}://127.0.0.1:{address[1]}?localaddr=127.0.0.1")


def _source(url: str, **settings: object) -> SourceSpec:
    """It never stalls, since a new connection would free what the old one had piled up."""
    return SourceSpec("input", url, stall_s=1e6, **settings)


def _repeat(write: object, data: bytes) -> None:
    with suppress(OSError):
        while True:
            write(data)


def _in_background(work: object, *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()
