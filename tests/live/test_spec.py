import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamseg.errors import UsageError
from streamseg.live.spec import Kind, RawPcm, SourceSpec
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
