"""The HTTP client on its own, against servers on loopback."""

import gzip
import queue
import ssl
import subprocess
from contextlib import closing

import pytest

from streamseg.live.events import Outage
from streamseg.live.feed import Feed
from streamseg.live.inputs.causes import explain
from streamseg.live.inputs.http import MAX_RETRY_AFTER_S, Client, ErrorStatus, join
from streamseg.live.spec import SourceSpec
from tests import servers
from tests.servers import document, http_server, wait_for
from tests.support import need


def client(**settings):
    feed = Feed(SourceSpec("fm", "http://127.0.0.1/", **{"stall_s": 60} | settings))
    feed.expect_audio()
    return closing(Client(feed))


def fetch(asker, url, **options):
    with asker.get(url, **options) as reply:
        return reply.gather(reply.chunks(), 1 << 20, "the playlist")


def kept_open(request):
    request.close_connection = "close" in request.path  # Without a word, as after a server's idle time.
    request.head("HTTP/1.1 200 OK", content_length=2, set_cookie="session=1")
    request.wfile.write(b"ok")


@pytest.mark.parametrize("secure", [False, True])
def test_a_connection_is_used_again_until_the_server_closes_it(secure, tmp_path):
    ca_file, tls = servers.certify(tmp_path) if secure else (None, None)
    ports = []
    routes = {"/": lambda request: (ports.append(request.client_address[1]), kept_open(request))}
    with http_server(routes, tls=tls) as server, client(ca_file=ca_file) as asker:
        assert [fetch(asker, f"{server.url}/?{query}") for query in ("a", "b", "close", "c", "d")] == [b"ok"] * 5
    assert ports[0] == ports[1] == ports[2] != ports[3] == ports[4]
    assert server.requests[-1].headers["Cookie"] == "session=1"


def test_a_signed_url_is_sent_as_it_was_written():
    with http_server({"/a//b%2f": document("ok")}) as server, client() as asker:
        fetch(asker, f"{server.url}/a//b%2f?acl=%2f*~hmac=[1]")
    assert server.requests[0].path == "/a//b%2f?acl=%2f*~hmac=[1]"


@pytest.mark.parametrize(
    ("base", "reference", "url"),
    [
        ("http://h/live//fm/list?a=//", "1.ts", "http://h/live//fm/1.ts"),
        ("http://h/live/list", "a//1.ts?u=//x", "http://h/live/a//1.ts?u=//x"),
        ("http://h//live/list", "../1.ts", "http://h//1.ts"),
        ("http://h/proxy/https://cdn/list", "1.ts", "http://h/proxy/https://cdn/1.ts"),
        ("https://h/live/list", "//cdn/a//1.ts", "https://cdn/a//1.ts"),
    ],
)
def test_empty_parts_of_a_path_are_kept(base, reference, url):
    assert join(base, reference) == url


def test_gzip_is_undone_within_the_limit():
    bodies = {"/ok": gzip.compress(b"a" * 200_000), "/huge": gzip.compress(bytes(2 << 20)), "/bad": b"not gzip"}
    bodies["/cut"] = bodies["/ok"][:-20]
    routes = {path: document(body, content_encoding="gzip") for path, body in bodies.items()}
    with http_server(routes) as server, client() as asker:
        assert fetch(asker, f"{server.url}/ok") == b"a" * 200_000
        for path, cause in {"/huge": "larger than 1 MiB", "/bad": "not valid gzip", "/cut": "closed"}.items():
            with pytest.raises(Outage, match=cause):
                fetch(asker, server.url + path)


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("120", 120), ("Sat, 01 Jan 2000 00:01:30 GMT", 90), ("1e9", MAX_RETRY_AFTER_S), ("soon", 0), ("nan", 0)],
)
def test_a_server_is_left_alone_for_as_long_as_it_asks(header, seconds):
    def busy(request):
        request.head("HTTP/1.0 503 Busy", retry_after=header, date="Sat, 01 Jan 2000 00:00:00 GMT")

    with http_server({"/": busy}) as server, client() as asker:
        with pytest.raises(ErrorStatus, match="503") as caught:
            fetch(asker, server.url)
        assert caught.value.retry_after_s == seconds
        with pytest.raises(ErrorStatus, match="503"):
            fetch(asker, server.url)
    assert len(server.requests) == (1 if seconds else 2)


def test_no_wait_is_endless():
    def dripping(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nX: ")
        request.stream(b"a" * 2000, bytes_per_s=10)

    with http_server({"/hung": servers.Request.hang, "/drip": dripping}) as server:
        with client() as asker, pytest.raises(TimeoutError):
            fetch(asker, f"{server.url}/hung", idle_s=0.1)
        with client(stall_s=1) as asker, pytest.raises(Outage, match="no audio received"):
            fetch(asker, f"{server.url}/drip")


@pytest.mark.parametrize(
    ("head", "parts"),
    [
        (b"ICY 200 OK\r\n\r\nfirst", [b"sec", b"ond", b" and third"]),
        (
            b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n8\r\nfirst",
            [b"sec\r", b"\n0", b"3;x=1\r\nond\r\nA\r", b"\n and third\r\n0\r\n\r\n"],
        ),
    ],
)
def test_a_body_can_be_read_on_without_waiting(head, parts):
    to_send = queue.Queue()

    def on_request(request):
        request.wfile.write(head)
        for part in iter(to_send.get, None):
            request.wfile.write(part)
            to_send.task_done()

    with http_server({"/": on_request}) as server, client() as asker, asker.get(server.url) as reply:
        body = bytearray(next(reply.chunks()) + reply.read_ready())
        assert reply.read_ready() == b""
        for part in parts:
            to_send.put(part)
            to_send.join()
            body += reply.read_ready()
        to_send.put(None)
        with pytest.raises(Outage, match="closed"):
            wait_for(lambda: body.extend(reply.read_ready()))
    assert body == b"firstsecond and third"


def test_a_plain_openssl_ca_is_accepted_where_python_is_strict(tmp_path, monkeypatch):
    def as_in_python_3_13(create=ssl.create_default_context, **settings):
        context = create(**settings)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_in_python_3_13)
    ca_file, tls = servers.certify(tmp_path)
    with http_server({"/": document("ok")}, tls=tls) as server, client(ca_file=ca_file) as asker:
        assert fetch(asker, server.url) == b"ok"


@pytest.mark.parametrize("names_host", [True, False])
def test_a_servers_own_certificate_is_trusted_if_it_names_the_host(names_host, tmp_path):
    command = [need("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=127.0.0.1"]
    command += ["-keyout", "key", "-out", "cert", *["-addext", "subjectAltName=IP:127.0.0.1"] * names_host]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(tmp_path / "cert", tmp_path / "key")
    with http_server({"/": document("ok")}, tls=tls) as server, client(ca_file=tmp_path / "cert") as asker:
        try:
            outcome = fetch(asker, server.url).decode()
        except ssl.SSLError as error:
            outcome = str(explain(error))
    assert outcome.endswith("ok" if names_host else "it must name the host in its subjectAltName")
