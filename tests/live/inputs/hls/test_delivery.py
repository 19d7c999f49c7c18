"""HLS as ffmpeg writes it, behind an HTTP server."""

import gzip
import re
import time
from contextlib import ExitStack
from unittest import mock

import pytest

import streamseg
from streamseg.live.feed import Feed
from streamseg.live.inputs import demux
from streamseg.live.inputs.hls import delivery
from streamseg.live.inputs.station import read_url
from streamseg.live.spec import SourceSpec
from streamseg.timeline.utc import format_utc, parse_utc
from tests import servers
from tests.servers import document, encoded, folder_server, http_server, playing, wait_for
from tests.support import AUDIO, CLIP, agreement, ffmpeg
from tests.watching import of_type, watching

HLS = ("-c:a", "aac", "-f", "hls", "-hls_time", 1)


def playlist(*lines):
    return document("\n".join(("#EXTM3U", "#EXT-X-TARGETDURATION:1", *lines)))


def test_a_live_playlist_is_followed_until_it_stalls_and_again_when_it_returns(tmp_path):
    encoder = (*HLS, "-hls_list_size", 60, "-hls_flags", "omit_endlist+temp_file", tmp_path / "live.m3u8")
    with folder_server(tmp_path) as server, watching() as sources:
        with playing(*encoder):
            wait_for((tmp_path / "live.m3u8").exists)
            source = sources.add("fm", f"{server.url}/live.m3u8", stall_s=4)
            sources.hear(4)
        sources.until(lambda: source.details)
        assert source.reasons[-1] == "stalled"
        with playing("-y", *encoder):
            sources.hear(2)
    assert source.is_speech


def test_a_dead_playlist_is_not_heard_again():
    routes = {"/a": document(encoded("-t", 1, "-c:a", "aac", "-f", "adts")), "/": playlist("#EXTINF:1,", "a")}
    with http_server(routes) as server, watching() as sources:
        sources.add("fm", server.url, stall_s=1)
        sources.until(lambda: sum("Icy-MetaData" in request.headers for request in server.requests) >= 2)
        sources.run_for(1)
    assert [request.path for request in server.requests].count("/a") == 1


def test_each_kind_of_segment_gives_the_whole_audio(tmp_path):
    (tmp_path / "key").write_bytes(bytes(range(16)))
    (tmp_path / "key.info").write_text(f"key\n{tmp_path}/key\n")
    kinds = {
        "ts": (),
        "fmp4": ("-hls_segment_type", "fmp4"),
        "ranges": ("-hls_flags", "single_file"),
        "aes": ("-hls_key_info_file", tmp_path / "key.info"),
    }
    ffmpeg("-i", CLIP, "-t", 20, "-c:a", "aac", aac := tmp_path / "clip.aac")
    with folder_server(tmp_path) as server, watching() as sources:
        for name, options in kinds.items():
            copy = ("-c:a", "copy", "-bsf:a", "aac_adtstoasc" if name == "fmp4" else "null", "-hls_list_size", 0)
            ffmpeg("-i", aac, "-f", "hls", *copy, *options, tmp_path / f"{name}.m3u8")
            sources.add(name, f"{server.url}/{name}.m3u8", may_end=True, speed=100)
        sources.until(lambda: all(source.last.ended or source.details for source in sources.values()))
    for name, source in sources.items():
        assert (name, source.details, source.reasons) == (name, [], [])
        assert agreement(source.records, streamseg.segment(aac)) > 0.97


def test_bare_segments_with_tags_and_a_change_of_codec_leave_no_gap():
    tag = b"ID3\4\0\0\0\0\0\x0a" + bytes(10)
    routes = {
        "/a": document(tag + encoded("-t", 1, "-c:a", "aac", "-f", "adts")),
        "/b": document(encoded("-t", 1, "-ar", 32000, "-ac", 2, "-c:a", "mp2", "-f", "mpegts")),
        "/": playlist("#EXTINF:1,", "a", "#EXTINF:1,", "a", "#EXT-X-DISCONTINUITY", "#EXTINF:1,", "b"),
    }
    with http_server(routes) as server, watching() as sources:
        source = sources.add("fm", server.url, stall_s=60)
        sources.hear(1.5)
        server.routes["/"] = playlist("#EXT-X-MEDIA-SEQUENCE:3", "#EXTINF:1,", "b", "#EXT-X-ENDLIST")
        sources.until(lambda: source.details)
    assert source.heard_s == pytest.approx(4, abs=0.2)
    assert set(source.reasons) == {"disconnected"}


def test_the_playlists_own_date_is_used():
    date = format_utc(time.time() - 40)
    routes = {
        "/a": document(encoded("-t", 3, "-c:a", "aac", "-f", "adts")),
        "/": playlist(f"#EXT-X-PROGRAM-DATE-TIME:{date}", "#EXTINF:3,", "a"),
    }
    with http_server(routes) as server, watching(fm=server.url) as sources:
        sources.hear(2)
    assert sources["fm"].records[0]["start_utc"] == date


def test_a_master_playlist_offers_its_renditions_as_tracks(tmp_path):
    for stem in ("speech", "music"):
        ffmpeg("-i", AUDIO / f"{stem}.opus", "-t", 8, *HLS, "-hls_list_size", 0, tmp_path / f"{stem}.m3u8")
    (tmp_path / "master.m3u8").write_text(
        '#EXTM3U\n#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="Music, mostly",URI="music.m3u8"\n'
        '#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="Talk",DEFAULT=YES,URI="speech.m3u8"\n'
        '#EXT-X-STREAM-INF:BANDWIDTH=900000,CODECS="avc1.4d401f,mp4a.40.2",AUDIO="a"\nvideo.m3u8\n'
    )
    with folder_server(tmp_path) as server, watching() as sources:
        default, first, third = (
            sources.add(str(track), f"{server.url}/master.m3u8", track=track, may_end=True, speed=100)
            for track in (None, 1, 3)
        )
        sources.until(lambda: default.last.ended and first.last.ended and third.details)
    assert default.is_speech
    assert not first.is_speech
    assert third.details == ["there is no audio track 3; the stream has 2"]


def test_the_certificates_of_segments_are_verified(tmp_path):
    ca_file, trusted = servers.certify(tmp_path / "ours")
    segment = {"/a": document(encoded("-t", 3, "-c:a", "aac", "-f", "adts"))}
    with ExitStack() as stack:
        good = stack.enter_context(http_server(dict(segment), tls=trusted))
        bad = stack.enter_context(http_server(segment, tls=servers.certify(tmp_path / "other")[1]))
        good.routes |= {"/good": playlist("#EXTINF:3,", "a"), "/bad": playlist("#EXTINF:3,", f"{bad.url}/a")}
        sources = stack.enter_context(watching())
        accepted, refused = (sources.add(path, good.url + path, ca_file=ca_file) for path in ("/good", "/bad"))
        sources.until(lambda: accepted.heard_s and refused.details)
    assert (refused.reasons[0], refused.heard_s, bad.requests) == ("tls_error", 0, [])


def test_a_segment_that_is_a_moment_late_is_no_outage():
    def late(request):
        request.server.routes["/a"] = document(encoded("-t", 3, "-c:a", "aac", "-f", "adts"))
        servers.not_found(request)

    with http_server({"/a": late, "/": playlist("#EXTINF:3,", "a")}) as server, watching(fm=server.url) as sources:
        sources.hear(2)
    assert sources["fm"].details == []


def on_air(tmp_path, segment_s=0.5):
    """A maker of live playlists that begin with four segments, and the segments' routes. `edit` changes an entry."""
    output = ("-ar", 48000, *HLS[:-1], segment_s, "-hls_list_size", 0, tmp_path / "all.m3u8")
    ffmpeg("-i", AUDIO / "speech.opus", *output)
    entries = re.findall(r"#EXTINF.*\n.*\n", (tmp_path / "all.m3u8").read_text())

    def listing(edit=lambda number, entry: entry):
        began = []

        def route(request):
            began.append(time.monotonic())
            count = 4 + int((began[-1] - began[0]) / segment_s)
            text = "#EXT-X-TARGETDURATION:1\n" + "".join(map(edit, range(count), entries))
            document(gzip.compress(text.encode()), content_encoding="gzip")(request)

        return route

    return listing, {f"/a//{path.name}": document(path.read_bytes()) for path in tmp_path.glob("*.ts")}


def test_faults_on_the_way_cost_only_the_audio_that_the_server_never_had(tmp_path):
    listing, routes = on_air(tmp_path)
    segments = dict(routes)

    def once(path, fault):
        def route(request):
            request.server.routes[path] = segments[path]
            fault(request)

        return route

    routes["/a//all5.ts"] = once("/a//all5.ts", lambda request: request.head("HTTP/1.0 503 Busy", retry_after=1))
    routes["/a//all6.ts"] = once("/a//all6.ts", lambda request: request.head(content_length=5000))
    routes["/a//list"] = listing(lambda number, entry: "#EXT-X-GAP\n" * (number in (10, 11)) + entry)
    with http_server(routes | {"/": servers.redirect("/a//list")}) as server, watching() as sources:
        source = sources.add("fm", server.url, stall_s=60)
        sources.hear(7)
    gaps = of_type(source.records, "gap")
    assert (source.details, set(source.reasons)) == ([], {"no_audio"})
    assert (gaps[0]["start"], gaps[-1]["end"]) == pytest.approx((5, 6), abs=0.1)


def test_audio_that_the_dates_show_to_be_lost_at_a_discontinuity_is_a_gap(tmp_path):
    listing, routes = on_air(tmp_path)
    began = time.time() - 20

    def dated(number, entry):
        date = f"#EXT-X-PROGRAM-DATE-TIME:{format_utc(began + number / 2 + 3 * (number >= 6))}\n"
        return "#EXT-X-DISCONTINUITY\n" * (number == 6) + date + entry

    with http_server(routes | {"/a//list": listing(dated)}) as server, watching() as sources:
        source = sources.add("fm", f"{server.url}/a//list", stall_s=60)
        sources.hear(5)
    [gap] = of_type(source.records, "gap")
    assert (parse_utc(gap["start_utc"]) - began, parse_utc(gap["end_utc"]) - began) == pytest.approx((3, 6), abs=0.3)


@pytest.mark.parametrize("codec", ["aac", "libopus"])
def test_fragmented_mp4_gets_new_containers_without_losing_time(codec, tmp_path, monkeypatch):
    output = ("-c:a", codec, *HLS[2:], "-hls_list_size", 0, "-hls_segment_type", "fmp4", tmp_path / "list.m3u8")
    ffmpeg("-i", AUDIO / "speech.opus", "-t", 12, *output)
    monkeypatch.setattr(demux, "open_container", opened := mock.Mock(wraps=demux.open_container))

    def decoded_s(part_s):
        monkeypatch.setattr(delivery, "MAX_MP4_PART_S", part_s)
        feed, frames = Feed(SourceSpec("fm", f"{server.url}/list.m3u8", may_end=True, stall_s=60)), []
        feed.deliver_frames = frames.extend
        with feed.attempt():
            read_url(feed)
        return sum(frame.samples / frame.sample_rate for frame in frames)

    with folder_server(tmp_path) as server:
        assert decoded_s(6.5) == pytest.approx(decoded_s(100), abs=0.01)  # Opus skips 6.5 ms at each start.
    assert opened.call_count == 2 + 1
