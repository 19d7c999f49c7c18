"""The page in Debian's Chromium."""

import re
import signal
import time
from collections import Counter
from dataclasses import replace
from urllib.parse import quote

import pytest
from playwright.sync_api import expect, sync_playwright

from streamseg.daemon.config import HttpConfig
from streamseg.daemon.status import ActiveAlarm, DaemonStatus, SourceStatus
from streamseg.daemon.web.server import Server
from streamseg.reports.colours import COLOURS
from tests import stored
from tests.daemon.harness import Daemon, source, table
from tests.servers import free_port, icecast, wait_for
from tests.support import need

HTML = '<img src=x onerror="document.title=1"><script>document.title=2</script> &amp; <b>bold</b>'
TOKEN = "0123456789abcdef0123"
ROW_OF_PIXELS = """canvas => {
    const bytes = canvas.getContext("2d").getImageData(0, 2, canvas.width, 1).data;
    return Array.from({length: canvas.width}, (_, x) => bytes.slice(4 * x, 4 * x + 4))
        .map(([r, g, b, a]) => a ? "#" + ((1 << 24) + (r << 16) + (g << 8) + b).toString(16).slice(1) : "");
}"""
expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=need("chromium"))


@pytest.fixture
def page(browser):
    """It must raise no error, and ask no other host for anything."""
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 720}) as context:
        page = context.new_page()
        page.set_default_timeout(90_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: "127.0.0.1:" in request.url or faults.append(request.url))
        yield page
    assert not faults


class LiveBoard(DaemonStatus):
    age_s = 0.0


@pytest.fixture
def wall():
    board = LiveBoard()
    with Server(board, HttpConfig(listen="127.0.0.1:0")) as server:
        yield board, f"http://127.0.0.1:{server.port}/"


def test_the_real_daemon_live_hung_killed_and_restarted(page, tmp_path):
    port = free_port()
    with icecast() as server, server.feed("fm") as url:
        config = table("[http]", listen=f"127.0.0.1:{port}", token=TOKEN) + source("fm & <i>", url)
        with Daemon(tmp_path, config) as daemon:
            page.goto(f"http://wall:{TOKEN}@127.0.0.1:{port}/#seconds=120")
            expect(page.locator(".label")).to_contain_text("speech")
            expect(page.locator(".dbfs")).to_have_text(re.compile(r"\d+ dBFS"))
            wait_for(lambda: set(page.locator("canvas").evaluate(ROW_OF_PIXELS)) & set(COLOURS.values()))
            server.admin(f"metadata?mount=/fm&mode=updinfo&song={quote(HTML)}")
            expect(page.locator(".title")).to_have_text(HTML)
            expect(page.locator(".name")).to_have_text("fm & <i>")
            assert (page.locator("main :is(img, script, b)").count(), page.title()) == (0, "streamseg")

            daemon.process.send_signal(signal.SIGSTOP)
            expect(page.locator("#banner")).to_contain_text("No contact with the daemon since")
        assert page.title().startswith("NO CONTACT")
        with Daemon(tmp_path, config):
            expect(page.locator("#banner")).to_be_hidden()
            expect(page.locator(".label")).to_contain_text("speech")


def test_a_day_from_the_stored_files_is_drawn_to_scale(page, wall, tmp_path):
    board, url = wall
    began = time.time() // 60 * 60 - 18 * 3600
    parts = [("music", 60)] * 360 + [("gap", 60)] * 180 + [("speech", 60)] * 540
    stored.write_daily(tmp_path, stored.run_records(parts, began))
    board.publish({"fm1": SourceStatus("fm1", tmp_path, True, label="owl", open_since_utc=began + 18 * 3600)})
    page.goto(url)
    page.get_by_role("button", name="24 h").click()
    canvas = page.locator("canvas")
    pixels = wait_for(lambda: COLOURS["music"] in (found := canvas.evaluate(ROW_OF_PIXELS)) and found)
    hours = {colour: 24 * count / len(pixels) for colour, count in Counter(pixels).items()}
    assert [hours[""], hours[COLOURS["music"]], hours[COLOURS["speech"]]] == pytest.approx([6, 6, 9], abs=0.15)
    hatching = set(pixels[int(12.2 / 24 * len(pixels)) : int(14.8 / 24 * len(pixels))])
    assert len(hatching) == 2 and not hatching & {"", *COLOURS.values()}
    canvas.hover(position={"x": 13 / 24 * len(pixels), "y": 5})
    expect(page.locator("#tip")).to_contain_text("gap: stalled")
    expect(page.locator("#legend")).to_contain_text("owl")


@pytest.mark.parametrize("width", [360, 1920])
def test_300_sources_with_the_troubled_ones_first(page, wall, tmp_path, width):
    board, url = wall
    sources = {
        f"fm{n}": SourceStatus(f"fm{n}", tmp_path, True, None, "music", -14.0, "long " * 200) for n in range(300)
    }
    sources["fm200"] = SourceStatus("fm200", tmp_path, reason="refused")
    sources["fm0"] = SourceStatus("fm0", tmp_path, reason="ended")
    board.publish(sources)
    asked = set()
    page.on("request", lambda request: asked.update(re.findall(r"source=(\w+)", request.url)))
    page.set_viewport_size({"width": width, "height": 700})
    page.goto(f"{url}#view=rows")
    expect(page.locator("#summary")).to_have_text("300 sources · 1 down")
    board.publish(sources | {"fm299": replace(sources["fm299"], alarms=(ActiveAlarm("dead_air", time.time()),))})
    expect(page.locator("article").first).to_contain_text("dead air")
    assert page.locator(".name").all_text_contents()[:3] == ["fm299", "fm200", "fm1"]
    wait_for(lambda: page.title() and "fm299" in asked)
    assert len(asked) < 30
    for view in ("Rows", "Tiles"):
        page.get_by_role("button", name=view).click()
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.get_by_role("searchbox").fill("M29")
    expect(page.locator("article:visible")).to_have_count(11)
    board.publish({"fm29": sources["fm29"]})
    expect(page.locator("article")).to_have_count(1)


def test_the_daemons_own_troubles_are_shown(page, wall):
    board, url = wall
    board.publish({}, ("the disk is full",))
    page.goto(url)
    expect(page.locator("#banner")).to_have_text("the disk is full")
    board.age_s = 45.0
    expect(page.locator("#banner")).to_contain_text("no audio for 45 s")
