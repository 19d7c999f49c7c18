"""The real daemon with a token, behind nginx with TLS and the lines that docs/wall.md gives."""

import json
import re
import ssl
from contextlib import contextmanager, suppress
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from playwright.sync_api import expect

from tests.daemon.harness import Daemon, source, table
from tests.daemon.web.page.wall import loaded, meanings
from tests.servers import certify, free_port, running, wait_for
from tests.support import AUDIO, ROOT, ffmpeg, need

TOKEN = "0123456789abcdef0123"


@contextmanager
def nginx(folder, daemon_port):
    """Yields the page's address, and a function that opens a path below it."""
    ca_file, _ = certify(folder)
    port = free_port()
    [location] = re.findall(r"(?s)```nginx\n(.*?)```", (ROOT / "docs" / "wall.md").read_text(encoding="utf-8"))
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(f"""daemon off; master_process off; pid nginx.pid; events {{}}
        http {{ access_log off; {scratch}
            server {{ listen 127.0.0.1:{port} ssl; ssl_certificate server.pem; ssl_certificate_key server.key;
                {location.replace("9470", str(daemon_port))} }} }}""")
    url, trust = f"https://127.0.0.1:{port}/wall/", ssl.create_default_context(cafile=ca_file)
    trust.verify_flags &= ~ssl.VERIFY_X509_STRICT

    def fetch(path, token=TOKEN):
        return urlopen(Request(url + path, headers={"Authorization": f"Bearer {token}"}), timeout=90, context=trust)

    def answers():
        with suppress(OSError), fetch(""):
            return True

    with running(need("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"):
        wait_for(answers)
        yield url, fetch


def test_the_page_its_events_and_a_clip(new_page, tmp_path):
    """The replay ends in dead air, which must not stay an alarm."""
    name = "Ö1 {night}"
    ffmpeg("-t", 4, "-i", AUDIO / "speech.opus", "-af", "apad=pad_dur=8", tmp_path / "show.wav")

    def config(token):
        rules = table("[output]", clips=True) + table("[alarm.dead_air]", below_s=3)
        return table("[http]", listen="127.0.0.1:0", token=token) + rules + source(name, tmp_path / "show.wav")

    with Daemon(tmp_path, config(TOKEN)) as daemon, nginx(tmp_path / "nginx", daemon.port) as (url, fetch):
        page = new_page(ignore_https_errors=True)
        page.goto(url.replace("//", f"//anyone:{TOKEN}@"))
        expect(page.locator(".label")).to_have_text("ended")
        expect(page.locator("#summary")).to_have_text("1 source · no alarms")
        expect(page.locator(".when")).to_contain_text("▶")
        assert json.load(fetch("healthz/sources"))["alarms"] == {}

        page.get_by_role("button", name=re.compile(r"dead air, [\d.]+ s")).click()
        wait_for(lambda: page.locator("audio").evaluate("audio => audio.currentTime > 0"))
        assert "silence" in meanings(loaded(page))
        clip = json.load(fetch("api/incidents"))["rows"][0]["clips"][0]["url"]
        for path in ("", "api/events", "api/incidents", clip):
            with pytest.raises(HTTPError, match="401"):
                fetch(path, "a wrong token")

        with fetch("api/events") as events:
            statuses = (json.loads(line[6:]) for line in events if line.startswith(b"data: "))
            assert next(statuses)["sources"][0]["name"] == name
            daemon.reload(config("another token"))
            wait_for(lambda: next(statuses, None) is None)
        expect(page.locator("#banner")).to_contain_text("This page needs the token.")
        expect(page.locator("audio")).to_be_hidden()
        assert page.locator("audio").evaluate("audio => audio.paused")
