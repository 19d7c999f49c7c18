import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamseg.errors import UsageError
from streamseg.live.spec import Kind, RawPcm, SourceSpec, default_name
from streamseg.secrets import redact, redact_url
from tests.support import CLIP


@pytest.mark.parametrize(
    ("url", "kind"),
    [
        ("mic", Kind.CARD),
        ("mic:USB Audio: - (hw:1,0)", Kind.CARD),
        ("microphone.wav", Kind.FILE),
        ("12:00 news.mp3", Kind.FILE),
        ("HTTPS://host/fm", Kind.HTTP),
        ("udp://@239.0.0.1:5000", Kind.PACKETS),
        ("studio.SDP", Kind.PACKETS),
    ],
)
def test_kinds(url, kind):
    assert SourceSpec("fm", url).kind is kind


@pytest.mark.parametrize(
    ("url", "settings", "cause"),
    [
        ("srt://host:9000?passphrase=hunter2", {}, "pipe other protocols in"),
        ("http://dj:hunter2/x@host/", {}, "%2F"),
        ("udp://239.0.0.1", {}, "port"),
        ("http://host/\r\nX: hunter2", {}, "control character"),
        ("listen.pls", {}, "not followed onto the network"),
        ("mic", {"speed": 2}, "only a recording"),
        ("a.mp3", {"speed": float("nan")}, "above 0"),
        ("-", {"loop": True}, "only a file"),
        ("-", {"raw": RawPcm(8000, format="mp3")}, "s16le"),
        ("https://host/", {"ca_file": CLIP}, "no PEM certificate"),
        ("http://host/", {"title_encoding": "cyrilic"}, "not a text encoding"),
        ("http://host/", {"title_encoding": "base64"}, "not a text encoding"),
    ],
)
def test_mistakes_are_named_without_the_password(url, settings, cause):
    with pytest.raises(UsageError, match=cause) as caught:
        SourceSpec("fm", url, **settings)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("cannot open http://dj:hunter2@host:8000/fm now", "cannot open http://***@host:8000/fm now"),
        ("https://host/live.m3u8?token=hunter2&a=b", "https://host/live.m3u8?***"),
        ("https://host/exp=1~hmac=hunter2/live.m3u8", "https://host/exp=***/live.m3u8"),
        ("https://host/hooks/T0aB1cD2eF3gH4iJ5kL6mN7o/x", "https://host/hooks/***/x"),
        ("http://host/the_long_name_of_a_station.mp3", "http://host/the_long_name_of_a_station.mp3"),
        ("mic:USB @ studio?", "mic:USB @ studio?"),
    ],
)
def test_redaction(text, shown):
    assert redact(text) == shown


@given(st.text("/?#@:'&=a", max_size=5), st.text("/?#@:'&=a", max_size=5))
def test_a_secret_with_any_punctuation_is_hidden(before, after):
    secret = f"{before}hunter2{after}"
    for url in (f"http://dj:{secret}@host/fm", f"http://host/fm?key={secret}", f"http://host?key={secret}"):
        assert "hunter2" not in redact(url) + redact_url(url.replace("a", ' "'))


def test_sources_that_differ_only_in_what_is_hidden_get_different_names():
    urls = [
        *(f"http://host/stream?{query}" for query in ("id=1", "id=2", "id=1&token=hunter2", "mail=a@b&id=1")),
        *(f"http://host:8000/stream?mail=a@b&id={number}" for number in (1, 2)),
        *(f"http://{user}:hunter2@host/stream" for user in ("fm1", "fm2")),
        *(f"http://host/{station}_AAC_128000_stereo_main" for station in ("FM1", "FM2")),
        *(f"http://host/i/{station}@1234/master.m3u8" for station in ("fm1", "fm2")),
        *(f"rtsp://host/air;channel={number}" for number in (1, 2)),
    ]
    names = [default_name(url, None, None) for url in urls]
    names += [default_name("mic", *choice) for choice in ((None, None), (1, None), (2, None), (None, 2), (2, 2))]
    assert len(set(names)) == len(names)
    assert "hunter2" not in str(names)


def test_a_name_is_the_same_in_every_release_and_with_every_password():
    assert default_name("http://host/fm", None, None) == "http://host/fm"
    assert default_name("http://host/stream?id=1", 2, None) == "http://host/stream?*** (fe716b5d, channel 2)"
    first, second = (default_name(f"http://dj:{each}@host/?id=1&pass={each}", None, None) for each in ("a", "b@:c"))
    assert first.partition(" ")[2] == second.partition(" ")[2] != ""
