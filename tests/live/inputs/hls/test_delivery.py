"""HLS as ffmpeg writes it, behind an HTTP server."""

import time
from contextlib import ExitStack

import pytest

import streamseg
from streamseg.timeline.utc import format_utc
from tests import servers
from tests.servers import document, encoded, folder_server, http_server, playing, wait_for
from tests.support import AUDIO, CLIP, agreement, ffmpeg
from tests.watching import watching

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


@pytest.mark.parametrize("age_s", [40])
def test_the_playlists_own_date_is_used(age_s):
    date = format_utc(time.time() - age_s)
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
