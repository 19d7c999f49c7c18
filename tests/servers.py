"""Real servers and small faulty ones, all on loopback. Each is a context manager that stops what it started."""

import os
import select
import socket
import ssl
import subprocess
import tempfile
import threading
import time
import urllib.request
from base64 import b64encode
from contextlib import contextmanager, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support import AUDIO, ffmpeg, need

MP3 = ("-c:a", "libmp3lame", "-b:a", "128k", "-ar", "44100", "-ac", "2", "-f", "mp3")
MP3_BYTES_PER_S = 16_000


def wait_for(condition, timeout_s=90):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition did not come true in time"
        time.sleep(0.05)
    return value


def free_port(kind=socket.SOCK_STREAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running(*command, **options):
    process = subprocess.Popen(list(map(str, command)), **{"stdin": subprocess.DEVNULL} | options)
    with process:
        try:
            yield process
        finally:
            process.kill()


def playing(*output, audio=AUDIO / "speech.opus", inputs=()):
    """ffmpeg sending `audio` to `output` in real time, for five minutes at most."""
    quiet = ("-nostdin", "-v", "fatal")
    return running(need("ffmpeg"), *quiet, *inputs, "-re", "-stream_loop", -1, "-i", audio, "-t", 300, *output)


@cache
def encoded(*options, stem="speech"):
    """The bytes of a bundled stem as a stream would carry them; 128 kb/s MP3 unless told otherwise."""
    with tempfile.TemporaryDirectory() as folder:
        bare_mp3 = (*MP3, "-write_xing", 0, "-id3v2_version", 0)
        ffmpeg("-i", AUDIO / f"{stem}.opus", *(options or bare_mp3), path := Path(folder, "out"))
        return path.read_bytes()


class Icecast:
    def __init__(self, port):
        self.port = port

    def url(self, mount):
        return f"http://127.0.0.1:{self.port}/{mount}"

    @contextmanager
    def feed(self, mount, encoding=MP3, content_type="audio/mpeg", audio=AUDIO / "speech.opus"):
        """Broadcast `audio`, and yield the mount's URL once it is up."""
        target = f"icecast://source:secret@127.0.0.1:{self.port}/{mount}"
        with playing(*encoding, "-content_type", content_type, target, audio=audio):
            wait_for(lambda: f'mount="/{mount}"' in self.admin("listmounts"))
            yield self.url(mount)

    def admin(self, request):
        """Such as `metadata?mount=/fm&mode=updinfo&song=Hello`. Empty while the server is not up."""
        headers = {"Authorization": "Basic YWRtaW46c2VjcmV0"}  # admin:secret
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with (
            suppress(OSError),
            opener.open(urllib.request.Request(self.url(f"admin/{request}"), None, headers)) as page,
        ):
            return page.read().decode()
        return ""


@contextmanager
def icecast(clients=50):
    port = free_port()
    owner = "<changeowner><user>nobody</user><group>nogroup</group></changeowner>" if os.geteuid() == 0 else ""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        (config := Path(folder, "icecast.xml")).write_text(f"""<icecast>
            <hostname>127.0.0.1</hostname>
            <limits><clients>{clients}</clients><sources>16</sources><burst-size>65536</burst-size></limits>
            <authentication><source-password>secret</source-password>
              <admin-user>admin</admin-user><admin-password>secret</admin-password></authentication>
            <listen-socket><port>{port}</port><bind-address>127.0.0.1</bind-address></listen-socket>
            <paths><logdir>{folder}</logdir><webroot>{folder}</webroot><adminroot>{folder}</adminroot></paths>
            <security><chroot>0</chroot>{owner}</security>
        </icecast>""")
        with running(need("icecast2"), "-c", config, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
            server = Icecast(port)
            wait_for(lambda: server.admin("listmounts"))
            yield server


class Request(BaseHTTPRequestHandler):
    """What a route of `http_server` is given. It writes its whole answer itself, faults included."""

    def do_GET(self):
        self.server.requests.append(self)
        with suppress(OSError):
            self.server.routes.get(self.path.partition("?")[0], not_found)(self)

    do_CONNECT = do_GET

    def head(self, status="HTTP/1.0 200 OK", **headers):
        lines = [status, *(f"{name.replace('_', '-')}: {value}" for name, value in headers.items()), "", ""]
        self.wfile.write("\r\n".join(lines).encode())

    def stream(self, data, bytes_per_s=MP3_BYTES_PER_S, burst_s=0.0):
        """Send `data` in real time, after an opening burst."""
        began, step = time.monotonic() - burst_s, bytes_per_s // 10
        for at in range(0, len(data), step):
            if self.server.closing.wait(max(0, began + (at + step) / bytes_per_s - time.monotonic())):
                return
            self.wfile.write(data[at : at + step])

    def hang(self):
        """Send nothing until the client or the server gives up."""
        while not self.server.closing.is_set() and not select.select([self.connection], [], [], 0.1)[0]:
            pass

    def log_message(self, *_):
        pass


def not_found(request):
    request.head("HTTP/1.0 404 Not Found")


def station(request):
    """A healthy stream: 40 s of speech, the first 3 s in a burst."""
    request.head(content_type="audio/mpeg")
    request.stream(encoded(), burst_s=3)


def stalling(request):
    """3 s of audio, then an open socket that sends nothing."""
    request.head(content_type="audio/mpeg")
    request.wfile.write(encoded()[: 3 * MP3_BYTES_PER_S])
    request.hang()


def closing_early(request):
    request.head(content_type="audio/mpeg")
    request.wfile.write(encoded()[: 3 * MP3_BYTES_PER_S])


def document(body, **headers):
    """A route that answers with these bytes or this text."""
    data = body.encode() if isinstance(body, str) else body
    return lambda request: (request.head(content_length=len(data), **headers), request.wfile.write(data))


def redirect(location):
    return lambda request: request.head("HTTP/1.0 302 Found", location=location)


def http_server(routes, *, port=0, tls=None):
    """Serve `{path: route}`. The server has `url`, `routes`, which may be changed, and the `requests` so far."""
    encoded()  # Not in the middle of a request.
    return _serving(Request, port, tls, routes=routes, requests=[])


def folder_server(folder, *, tls=None):
    class Files(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            with suppress(OSError):
                super().__init__(*arguments, directory=folder)

        log_message = Request.log_message

    return _serving(Files, 0, tls)


@contextmanager
def _serving(handler, port, tls, **attributes):
    with ThreadingHTTPServer(("127.0.0.1", port), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        vars(server).update(attributes, url=url, closing=threading.Event())
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


def certify(folder, name="IP:127.0.0.1"):
    """A new CA's PEM file, and a server context with a certificate for `name` that it signed."""
    folder.mkdir(parents=True, exist_ok=True)
    new = [need("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    authority = ["-subj", f"/CN={folder.name} CA"]  # With no key usage, as people make them.
    leaf = ["-subj", "/CN=server", "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", f"subjectAltName={name}"]
    for stem, options in (("ca", authority), ("server", [*leaf, "-addext", "basicConstraints=CA:FALSE"])):
        files = ["-keyout", f"{stem}.key", "-out", f"{stem}.pem"]
        subprocess.run([*new, *options, *files], cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem", folder / "server.key")
    return folder / "ca.pem", context


@contextmanager
def rtsp_server(password=None):
    """Serves speech as G.711 over interleaved RTP, as a camera or a codec does. Yields its URL."""
    audio = encoded("-ar", 8000, "-ac", 1, "-f", "mulaw")
    description = "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=-\r\nt=0 0\r\nm=audio 0 RTP/AVP 0\r\na=control:audio\r\n"

    class Rtsp(Request):
        def handle(self):
            with suppress(OSError):
                while line := self.rfile.readline():
                    headers = dict(each.decode().strip().split(": ", 1) for each in iter(self.rfile.readline, b"\r\n"))
                    self.answer(line.split()[0], headers)

        def answer(self, method, headers):
            common = {"CSeq": headers["CSeq"], "Session": 1}
            if password and headers.get("Authorization") != basic("user", password):
                return self.head("RTSP/1.0 401 Unauthorized", WWW_Authenticate='Basic realm="air"', **common)
            body = description if method == b"DESCRIBE" else ""
            transport = {"Transport": "RTP/AVP/TCP;unicast;interleaved=0-1"} if method == b"SETUP" else {}
            self.head("RTSP/1.0 200 OK", Content_Length=len(body), **common, **transport)
            self.wfile.write(body.encode())
            if method == b"PLAY":
                packets = (
                    b"$\0\3\x2c\x80\0" + (at // 800).to_bytes(2) + at.to_bytes(4) + b"ssrc" + audio[at : at + 800]
                    for at in range(0, len(audio) - 800, 800)
                )
                self.stream(b"".join(packets), 8160)
            return None

    with _serving(Rtsp, 0, None) as server:
        yield f"rtsp://127.0.0.1:{server.server_port}/air"


def basic(user, password):
    return f"Basic {b64encode(f'{user}:{password}'.encode()).decode()}"


@contextmanager
def pulseaudio(folder):
    """A sound server whose default input, the device `pulse`, hears what `paplay` plays.

    Its clients need the environment of `pulse_environment(folder)`.
    """
    environment = os.environ | pulse_environment(folder)
    modules = ("-L", "module-native-protocol-unix", "-L", "module-null-sink sink_name=air rate=48000 norewinds=1")
    options = ("-n", "--daemonize=no", "--exit-idle-time=-1", "--disable-shm", "--use-pid-file=no")
    with running(need("pulseaudio"), *options, *modules, env=environment, stderr=subprocess.DEVNULL):
        choose = [need("pactl"), "set-default-source", "air.monitor"]
        wait_for(lambda: subprocess.run(choose, env=environment, capture_output=True).returncode == 0)
        yield environment


def pulse_environment(folder):
    Path(folder).chmod(0o700)
    return {"XDG_RUNTIME_DIR": str(folder), "HOME": str(folder), "PULSE_SERVER": f"unix:{folder}/pulse/native"}
