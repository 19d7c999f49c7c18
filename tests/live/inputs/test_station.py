"""Icecast, SHOUTcast, playlists and TLS, against real servers."""

import time
from urllib.parse import quote

import pytest

from streamseg.live.inputs.hls.playlists import MAX_PLAYLIST_BYTES
from streamseg.live.inputs.station import MAX_NESTING
from tests import servers
from tests.servers import MP3_BYTES_PER_S, document, encoded, http_server, redirect, station
from tests.support import AUDIO, CLIP
from tests.watching import of_type, watching


def test_icecast_in_each_codec_with_titles():
    aac, vorbis, opus = ("-c:a", "aac", "-f", "adts"), ("-c:a", "libvorbis", "-f", "ogg"), ("-c:a", "copy", "-f", "ogg")
    with (
        servers.icecast() as icecast,
        icecast.feed("mp3") as mp3_url,
        icecast.feed("aac", aac, "audio/aac") as aac_url,
        icecast.feed("vorbis", ("-metadata", "title=Live", *vorbis), "application/ogg") as vorbis_url,
        icecast.feed("opus", opus, "audio/ogg") as opus_url,
        watching(mp3=mp3_url, aac=aac_url, vorbis=vorbis_url, opus=opus_url) as sources,
    ):
        sources.hear(1)
        for title in ("Björk - It's Oh So Quiet", "News"):
            icecast.admin(f"metadata?mount=/mp3&mode=updinfo&charset=UTF-8&song={quote(title)}")
            sources.until(lambda title=title: sources["mp3"].last.title == title)
        sources.hear(3)
    assert sources["mp3"].titles == ["Björk - It's Oh So Quiet", "News"]
    assert sources["vorbis"].titles == ["Live"]
    assert [name for name, source in sources.items() if source.details or not source.is_speech] == []


def test_the_opening_burst_lies_in_the_past():
    sent_at = []

    def bursting(request):
        request.head()
        sent_at.append(time.time())
        request.stream(encoded(), burst_s=16)

    with http_server({"/": bursting}) as server, watching(fm=server.url) as sources:
        delayed = sources.add("delayed", server.url, delay_s=100)
        sources.hear(17)
    assert sources["fm"].start_utc == pytest.approx(sent_at[0] - 16, abs=3)
    assert delayed.start_utc == pytest.approx(sent_at[0] - 116, abs=3)


def test_a_stream_is_recognised_soon_wherever_it_is_joined():
    def joined(request):
        request.head()
        request.wfile.write(music[int(request.path[2:]) :][: 5 * MP3_BYTES_PER_S])
        request.hang()

    music = encoded(stem="music")
    with http_server({"/": joined}) as server, watching() as sources:
        for offset in range(300_001, 360_000, 3_000):  # Some of these defeat FFmpeg's probe.
            sources.add(str(offset), f"{server.url}/?{offset}", stall_s=80)
        sources.hear(1)
    assert [source.reasons for source in sources.values()] == [[]] * 20


@pytest.mark.parametrize(
    ("text", "sent_as", "settings"),
    [
        ("Café", "latin-1", {}),
        ("Кино", "cp1251", {"title_encoding": "Windows-1251"}),
        ("Кино", "utf-8", {"title_encoding": "cp1251"}),
    ],
)
def test_shoutcast_status_line_and_the_encoding_of_titles(text, sent_as, settings):
    def shoutcast(request):
        assert request.headers["Icy-MetaData"] == "1"
        request.head("ICY 200 OK", icy_metaint=8000)
        title = b"\2" + f"StreamTitle='{text}';".encode(sent_as).ljust(32, b"\0")
        audio = encoded()
        request.stream(b"".join(audio[at : at + 8000] + title for at in range(0, len(audio), 8000)), burst_s=6)

    with http_server({"/;": shoutcast}) as server, watching() as sources:
        sources.add("fm", f"{server.url}/;", **settings)
        sources.hear(6)
    assert sources["fm"].titles == [text]
    assert "decode_error" not in sources["fm"].reasons
    assert sources["fm"].is_speech


def test_an_ogg_stream_changes_title_and_codec_without_a_gap():
    first = encoded("-t", 3, "-metadata", "artist=A", "-metadata", "title=One", "-c:a", "libvorbis", "-f", "ogg")
    second = encoded("-t", 8, "-metadata", "title=Two", "-ac", 2, "-c:a", "libopus", "-f", "ogg")

    def chained(request):
        request.head(content_type="application/ogg")
        request.wfile.write(first + second)
        request.hang()

    with http_server({"/": chained}) as server, watching() as sources:
        source = sources.add("fm", server.url, stall_s=60)
        sources.hear(10.5)
    assert source.titles == ["A - One", "Two"]
    assert of_type(source.records, "title")[1]["start"] == pytest.approx(3, abs=0.4)
    assert source.reasons == []


def test_links_lead_to_the_stream():
    dead = f"http://127.0.0.1:{servers.free_port()}/"
    with http_server({"/live": station, "/dir/café live".replace("é ", "%C3%A9%20"): station}) as server:
        live = f"{server.url}/live"
        links = {
            "/a.pls": document(f"\ufeff[playlist]\r\nNumberOfEntries=1\r\nFile1={live}\r\nTitle1=FM\r\nLength1=-1"),
            "/no-extension": document(f"{live}", content_type="text/html"),
            "/nested.m3u": document("#EXTM3U\n#EXTINF:-1,FM\na.pls\n", content_type="audio/mpeg"),
            "/dir/relative.m3u": document("café live\n"),
            "/mirrors.pls": document(f"[playlist]\nFile2={live}\nFile1={dead}\n"),
            "/moved": redirect("/dir/relative.m3u"),
            "/audio.m3u": station,
            "/master.m3u8": document("#EXT-X-STREAM-INF:BANDWIDTH=1\ninner.m3u8"),
            "/inner.m3u8": document("#EXT-X-STREAM-INF:BANDWIDTH=1\nlive"),
        }
        server.routes |= links
        with watching(**{path: server.url + path for path in links}) as sources:
            sources.hear(3)
    assert {name: source.details for name, source in sources.items() if source.details} == {
        "/mirrors.pls": ["the connection was refused"]
    }


def test_a_password_goes_to_its_own_server_only():
    def guarded(request):
        if request.headers["Authorization"] == servers.basic("dj", "p@ss/word"):
            return redirect(f"{other.url}/live")(request)
        return request.head("HTTP/1.0 401 Unauthorized")

    with http_server({"/live": station}) as other, http_server({"/in": guarded, "/": redirect("/in")}) as server:
        right, wrong = (server.url.replace("//", f"//dj:{password}@") for password in ("p%40ss%2Fword", "hunter2"))
        with watching(right=right, wrong=f"{wrong}/?token=hunter2") as sources:
            sources.until(lambda: sources["right"].heard_s and sources["wrong"].details)
    assert [request.headers["Authorization"] for request in other.requests] == [None]
    assert sources["wrong"].details == ["the server answered 401 Unauthorized"]
    assert "hunter2" not in str(sources["wrong"].records)


def test_certificates_are_verified(tmp_path):
    ca_file, tls = servers.certify(tmp_path / "ours")
    other_ca, misnamed = servers.certify(tmp_path / "other", "DNS:elsewhere.invalid")
    with (
        http_server({"/": station}, tls=tls) as server,
        http_server({"/": station}, tls=misnamed) as impostor,
        watching(untrusted=server.url) as sources,
    ):
        trusted = sources.add("trusted", server.url, ca_file=ca_file)
        refused = [sources["untrusted"], sources.add("misnamed", impostor.url, ca_file=other_ca)]
        sources.until(lambda: trusted.heard_s > 3 and all(source.details for source in refused))
    assert not trusted.details
    for source in refused:
        assert (set(source.reasons), source.heard_s) == ({"tls_error"}, 0)
        assert "certificate" in source.details[0]


def test_a_proxy_is_used_for_other_hosts(tmp_path, monkeypatch):
    ca_file, tls = servers.certify(tmp_path, "DNS:station.invalid")

    def tunnel(request):
        request.head()
        with tls.wrap_socket(request.connection, server_side=True) as inner:
            inner.recv(4096)
            inner.sendall(b"ICY 200 OK\r\n\r\n" + encoded())
            request.server.closing.wait(90)

    with http_server({"http://station.invalid/": station, "station.invalid:443": tunnel}) as proxy:
        for scheme in ("http", "https"):
            monkeypatch.setenv(f"{scheme}_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "localhost")
        with watching(plain="http://station.invalid/") as sources:
            sources.add("tls", "https://station.invalid/", ca_file=ca_file)
            sources.hear(2)
    assert [source.details for source in sources.values()] == [[], []]


def test_what_a_server_sends_cannot_open_a_local_file():
    hls = "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n"
    concat = f"ffconcat version 1.0\nfile {CLIP.relative_to(CLIP.parents[1])}\n"
    routes = {
        "/a.m3u": document(f"file://{CLIP}\n"),
        "/path.m3u": document(f"{CLIP}\n"),
        "/a.pls": document(f"[playlist]\nFile1=file:{CLIP}\n"),
        "/a.m3u8": document(hls.format(f"file://{CLIP}")),
        "/inner.m3u8": document(hls.format("a.m3u8") + "#EXT-X-ENDLIST"),
        "/concat": document(concat),
        "/moved": redirect(f"file://{CLIP}"),
    }
    with http_server(routes) as server, watching() as sources:
        for path in routes:
            sources.add(path, server.url + path, may_end=True)
        sources.until(lambda: all(source.details or source.heard_s for source in sources.values()))
    assert [source.heard_s for source in sources.values()] == [0] * len(routes)


def test_limits_and_wrong_links_are_named():
    routes = {f"/{depth}.m3u": document(f"{depth - 1}.m3u") for depth in range(1, MAX_NESTING + 2)}
    routes |= {
        "/0.m3u": station,
        "/huge.m3u": document("#\n" * MAX_PLAYLIST_BYTES),
        "/circle": redirect("/circle"),
        "/page": document("<!doctype html><title>Listen</title>", content_type="text/html"),
        "/empty.pls": document("[playlist]\nNumberOfEntries=0\n"),
        "/not-http": lambda request: request.wfile.write(b"SSH-2.0\r\n"),
    }
    expected = {
        f"/{MAX_NESTING + 1}.m3u": "playlists are nested more than 5 deep",
        "/huge.m3u": "the playlist is larger than 8 MiB",
        "/circle": "more than 10 redirects",
        "/page": "this is a web page, not a stream or a playlist",
        "/empty.pls": "the playlist is empty",
        "/not-http": "the server's answer is not valid HTTP",
        "/absent": "the server answered 404 Not Found",
    }
    with http_server(routes) as server, watching(**{path: server.url + path for path in expected}) as sources:
        deepest = sources.add("deepest", f"{server.url}/{MAX_NESTING}.m3u")
        sources.until(lambda: deepest.heard_s and all(sources[path].details for path in expected))
    assert {path: sources[path].details[0] for path in expected} == expected


def test_a_recording_behind_a_url_ends_only_if_it_may():
    routes = {"/talk.opus": document((AUDIO / "speech.opus").read_bytes())}
    routes["/short"] = document(encoded()[:MP3_BYTES_PER_S])
    routes["/cut"] = lambda request: (
        request.head(content_length=10**9),
        request.wfile.write(encoded()[:MP3_BYTES_PER_S]),
    )
    with http_server(routes) as server, watching(monitored=f"{server.url}/short") as sources:
        once = sources.add("once", f"{server.url}/talk.opus", may_end=True, speed=100)
        cut = sources.add("cut", f"{server.url}/cut", may_end=True)
        sources.until(lambda: once.last.ended and cut.details and sources["monitored"].details)
        assert not cut.last.ended
    assert (once.heard_s, once.reasons) == (pytest.approx(40, abs=0.1), [])
    assert cut.reasons[0] == sources["monitored"].reasons[0] == "disconnected"
