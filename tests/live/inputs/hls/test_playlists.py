"""HLS playlists as servers write them."""

import pytest

from streamseg.live.events import Outage
from streamseg.live.inputs.hls.playlists import LIVE_SEGMENTS, Key, Resource
from streamseg.live.inputs.playlist import parse_playlist
from streamseg.timeline.utc import parse_utc

PLAIN_KEY = '#EXT-X-KEY:METHOD=AES-128,URI="key"'
VENDOR_KEY = '#EXT-X-KEY:METHOD=SAMPLE-AES,URI="skd://1",KEYFORMAT="com.apple.streamingkeydelivery"'


def parse(text, url="http://host/list", imports=None):
    return parse_playlist(text.encode(), url, imports)


def segments(*lines, **settings):
    return parse("\n".join(("#EXTM3U", "#EXT-X-TARGETDURATION:2.0", *lines)), **settings).segments


def test_a_media_playlist():
    media = parse("""#EXTM3U
        #EXT-X-TARGETDURATION:4
        #EXT-X-MEDIA-SEQUENCE:70
        #EXT-X-MAP:URI="all.mp4",BYTERANGE="10@0"
        #EXT-X-PROGRAM-DATE-TIME:2030-01-01T01:00:00.5+0100
        #EXTINF:4.5,a, b
        #EXT-X-BYTERANGE:100@10
        all.mp4
        #EXT-X-KEY:METHOD=AES-128,URI="key?a=1,b",IV=0x0A
        #EXT-X-DISCONTINUITY
        #EXT-X-BYTERANGE:50
        #EXTINF:2,
        all.mp4""")
    header, date = Resource("all.mp4", range(10)), parse_utc("2030-01-01T00:00:00.5")
    assert (media.target_s, media.ended) == (4.5, False)
    assert media.segments == [
        (70, ("all.mp4", range(10, 110)), 4.5, date, header, None, False, False),
        (71, ("all.mp4", range(110, 160)), 2, date + 4.5, header, Key("key?a=1,b", 10), True, False),
    ]


def test_the_best_variant_without_video_is_chosen_or_else_the_smallest():
    variants = {
        "best audio": 'BANDWIDTH=128000,CODECS="mp4a.40.2"',
        "poor audio": "BANDWIDTH=32000",
        "small video": 'BANDWIDTH=500000,CODECS="avc1.4d,mp4a.40.2"',
        "large video": "BANDWIDTH=900000,RESOLUTION=1280x720",
        "mute video": 'BANDWIDTH=100000,CODECS="avc1.4d"',
    }
    for best in list(variants):
        text = "".join(f"#EXT-X-STREAM-INF:{variants[name]}\n{name}\n" for name in sorted(variants))
        assert parse(text).variants(None)[0] == (best, None)
        del variants[best]


def test_backups_follow_in_order_each_with_its_own_rendition():
    master = parse("""#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="en",URI="a/en"
        #EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="fr",URI="a/fr"
        #EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="b",NAME="en",URI="b/en"
        #EXT-X-STREAM-INF:BANDWIDTH=9,AUDIO="a"
        high
        #EXT-X-STREAM-INF:BANDWIDTH=5,AUDIO="a"
        low
        #EXT-X-STREAM-INF:BANDWIDTH=9,AUDIO="b"
        backup
        #EXT-X-STREAM-INF:BANDWIDTH=1,CODECS="avc1.4d"
        mute""")
    assert master.variants(None) == [("a/en", None), ("b/en", None)]
    assert master.variants(2) == [("a/fr", None)]


def test_variables_come_from_the_playlist_its_master_and_its_url():
    master = parse('#EXT-X-DEFINE:NAME="cdn",VALUE="//a"\n#EXT-X-STREAM-INF:BANDWIDTH=1\n{$cdn}/list')
    assert master.variants(None) == [("//a/list", None)]
    [segment] = segments(
        '#EXT-X-DEFINE:IMPORT="cdn"',
        '#EXT-X-DEFINE:QUERYPARAM="token"',
        '#EXT-X-DEFINE:NAME="kind",VALUE="m4s"',
        '#EXT-X-MAP:URI="init.{$kind}"',
        "#EXTINF:2,Ke{$ha}",
        "{$cdn}/1.{$kind}?t={$token}",
        url="http://a/list?x=1&token=a%2Fb+c",
        imports=master.variables,
    )
    assert (segment.resource.url, segment.header.url) == ("//a/1.m4s?t=a/b+c", "init.m4s")


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (['#EXT-X-DEFINE:IMPORT="a"', "#EXTINF:2,", "{$a}"], "variable that has no value"),
        ([f'#EXT-X-DEFINE:NAME="a",VALUE="{"x" * 10_000}"', "#EXTINF:2,", "{$a}" * 1000], "larger than 8 MiB"),
        ([VENDOR_KEY, "#EXTINF:2,", "a"], "DRM"),
        ([PLAIN_KEY, "#EXT-X-KEY:METHOD=NONE", VENDOR_KEY, "#EXTINF:2,", "a"], "DRM"),
        (["#EXTINF:121,", "a"], "between 0 and 120"),
        (["#EXTINF:two,", "a"], "malformed"),
    ],
)
def test_what_cannot_be_used_is_named(lines, cause):
    with pytest.raises(Outage, match=cause):
        segments(*lines)


@pytest.mark.parametrize("keys", [(PLAIN_KEY, VENDOR_KEY), (VENDOR_KEY, PLAIN_KEY)])
def test_a_vendors_key_beside_a_plain_one_is_ignored(keys):
    rotated = [key.replace('"key"', '"next"') for key in keys]
    found = segments(*keys, "#EXTINF:2,", "a", *rotated, "#EXTINF:2,", "b", "#EXT-X-KEY:METHOD=NONE", "#EXTINF:2,", "c")
    assert [each.key for each in found] == [Key("key", None), Key("next", None), None]


@pytest.mark.parametrize("character", "\u2028\u2029\x85\x0c\x1c")
def test_only_a_line_feed_or_a_carriage_return_ends_a_line(character):
    found = segments(f"#EXTINF:2,One{character}Two", "a", f"#EXT-X-CUE-OUT:{character}x", "#EXTINF:2,", "b")
    assert [each.resource.url for each in found] == ["a", "b"]
    assert parse(f"#EXTM3U\n#EXTINF:-1,One{character}Two\nlive").urls == ["live"]


def test_parts_gaps_and_useless_dates_do_not_disturb_the_segments():
    part = '#EXT-X-PART:DURATION=1,URI="part"'
    found = segments(
        *("#EXT-X-PROGRAM-DATE-TIME:2030-01-01T00:00:00", part, part, "#EXTINF:2,", "a"),
        *("#EXT-X-GAP", "#EXTINF:2,", "b"),
        *("#EXT-X-PROGRAM-DATE-TIME:1970-01-01T00:00:04Z", "#EXTINF:2,", "c"),
        *("#EXT-X-PROGRAM-DATE-TIME:now", "#EXTINF:2,", "d", part, "#EXTINF:2,"),
    )
    date = parse_utc("2030-01-01")
    assert [(each.date, each.is_gap) for each in found] == [
        (date, False),
        (date + 2, True),
        (None, False),
        (None, False),
    ]


def test_the_end_of_a_long_live_playlist_reads_as_it_does_in_the_whole():
    lines = ["#EXT-X-MEDIA-SEQUENCE:7", '#EXT-X-DEFINE:NAME="a",VALUE="b"', '#EXT-X-MAP:URI="init"', PLAIN_KEY]
    for number in range(LIVE_SEGMENTS + 50):
        lines += ["#EXT-X-PROGRAM-DATE-TIME:2030-01-01T00:00:00Z"] * (number == 9)
        lines += [f"#EXTINF:{1 + number % 2 / 2},x", f"{{$a}}{number}"]
    assert segments(*lines) == segments(*lines, "#EXT-X-ENDLIST")[50:]
