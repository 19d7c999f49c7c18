"""ICY metadata, Ogg pages and playlists: known cases, and fuzzing."""

from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamseg.audio.ogg import chains
from streamseg.live.events import Outage
from streamseg.live.inputs.hls.playlists import Master
from streamseg.live.inputs.http import join
from streamseg.live.inputs.icy import IcyFilter, parse_title
from streamseg.live.inputs.playlist import Mirrors, parse_playlist
from tests.servers import encoded

cuts = st.lists(st.integers(0, 1000), max_size=30)


def cut(data, places):
    return (
        data[start:end] for start, end in pairwise([0, *sorted(len(data) * at // 1000 for at in places), len(data)])
    )


def without_metadata(chunks, interval, on_title):
    return map(IcyFilter(interval, "cp1252", on_title).push, chunks)


@pytest.mark.parametrize(
    ("block", "title"),
    [
        (b"StreamTitle='Guns N' Roses - Don't Cry';StreamUrl='http://x/';\0\0", "Guns N' Roses - Don't Cry"),
        (b"StreamUrl='';StreamTitle='Rockin'; Rollin'';", "Rockin'; Rollin'"),
        ("StreamTitle='Żółć 東京';".encode(), "Żółć 東京"),
        (b"StreamTitle=' Caf\xe9 \x96 Noir '", "Café \N{EN DASH} Noir"),
        (b"StreamTitle='';", ""),
        (b"StreamUrl='x';", None),
    ],
)
def test_titles(block, title):
    assert parse_title(block, "cp1252") == title


@settings(max_examples=200)
@given(st.integers(1, 40), st.lists(st.none() | st.text("aé' ", max_size=40)), st.randoms(), cuts)
def test_any_cutting_gives_the_audio_and_the_titles(interval, titles, chance, places):
    audio, sent, found = [chance.randbytes(interval) for _ in titles], b"", []
    for part, title in zip(audio, titles, strict=True):
        text = b"" if title is None else f"StreamTitle='{title}';".encode()
        text += bytes(-len(text) % 16)
        sent += part + bytes([len(text) // 16]) + text
    assert b"".join(without_metadata(cut(sent, places), interval, found.append)) == b"".join(audio)
    assert found == [title.strip() for title in titles if title is not None]


@settings(max_examples=200)
@given(
    st.lists(st.binary() | st.sampled_from([b"\1StreamTitle='", b"';", b"\0"])).map(b"".join), st.integers(1, 9), cuts
)
def test_any_bytes_give_the_same_however_they_are_cut(data, interval, places):
    whole, pieces = [], []
    audio = b"".join(without_metadata([data], interval, whole.append))
    assert b"".join(without_metadata(cut(data, places), interval, pieces.append)) == audio
    assert whole == pieces


@given(cuts, st.binary(max_size=40))
def test_ogg_is_cut_at_its_chains_and_junk_is_dropped(places, junk):
    track = encoded("-t", 2, "-c:a", "libopus", "-f", "ogg")
    assert [b"".join(chain) for chain in chains(cut(track + junk + track + track, places))] == [track] * 3


@pytest.mark.parametrize(
    "text",
    [
        "[playlist]\nFile1=http://a/\nFile2=http://b/?x=1\nVersion=2\n",
        "\ufeff[Playlist]\r\n\r\nfile10 = http://b/?x=1\r\nFILE9=http://a/ \r\nTitle9=File3=x",
        "#EXTM3U\r#EXTINF:-1,Radio\rhttp://a/\r\r  http://b/?x=1",
        "Our streams\nmms://c/\nhttp://a/\nhttp://b/?x=1\n",
    ],
)
def test_mirrors_as_people_save_them(text):
    assert parse_playlist(text.encode(), "http://host/list") == Mirrors(["http://a/", "http://b/?x=1"])


TAGS = ["STREAM-INF", "MEDIA", "TARGETDURATION", "MEDIA-SEQUENCE", "PROGRAM-DATE-TIME", "BYTERANGE", "MAP", "KEY"]
WORDS = ['URI="a"', "METHOD=AES-128", "IV=", "TYPE=AUDIO", "BANDWIDTH=", ",", "@", "1", "-", "nan", "1e999", '"']
TAGS += ["DEFINE", "GAP", "PART", "ENDLIST"]
WORDS += ['NAME="a",VALUE="b"', 'QUERYPARAM="a"', "{$a}", "\u2028", "CODECS="]
WORDS += ["9999-12-31T23:59:59-12:00", "file:///etc/passwd", "//[", "http://a:x/", "http://a/", "\0"]
lines = st.tuples(
    st.sampled_from(["", "#EXTINF:", "File1=", "[playlist]", *(f"#EXT-X-{tag}:" for tag in TAGS)]),
    st.lists(st.sampled_from(WORDS) | st.text(max_size=3), max_size=4).map("".join),
).map("".join)


@settings(max_examples=500)
@given(st.binary() | st.lists(lines, max_size=8).map("\n".join).map(str.encode), st.none() | st.integers(1, 2))
def test_any_playlist_gives_http_urls_or_an_outage(body, track):
    with suppress(Outage):
        playlist = parse_playlist(body, "http://host/list?a=%0A")
        if isinstance(playlist, Mirrors):
            entries = playlist.urls
        elif isinstance(playlist, Master):
            entries = [variant.url for variant in playlist.variants(track)]
        else:
            entries = [segment.resource.url for segment in playlist.segments]
            assert 0 <= playlist.target_s <= 120
        assert all(join("http://host/list", entry).lower().startswith(("http://", "https://")) for entry in entries)
