import re
import time

from playwright.sync_api import expect

from streamseg.daemon.config import HttpConfig
from streamseg.daemon.status import ActiveAlarm
from streamseg.timeline.utc import DAY_S
from tests.daemon.web.page.wall import PHONE, drawn, loaded, meanings, spot
from tests.servers import wait_for

PLACES = ["Coventry & Warwickshire", "Cambridgeshire", "Nan Gàidheal", "Gloucestershire", "Kent", "Northampton"]
NAMES = [f"BBC Radio {PLACES[number % len(PLACES)]} {number}" for number in range(200)]
CUT_OR_OUT_OF_SIGHT = """names => names.filter(name => {
    const box = name.parentNode.getBoundingClientRect();
    return name.scrollWidth > name.clientWidth || name.scrollHeight > name.clientHeight + 2
        || box.bottom > innerHeight || box.right > innerWidth || parseFloat(getComputedStyle(name).fontSize) < 10;
}).map(name => name.textContent)"""


def alarm(name="dead_air"):
    return (ActiveAlarm(name, time.time() - 30),)


def test_the_live_strip_follows_the_stored_file_at_once(page, wall):
    """The window is an hour, in which a strip that guessed from the status would stay wrong for a minute."""
    began, parts = time.time() // 1 - 1200, [("music", 60)] * 5
    wall.store("fm1", parts, began)
    wall.show("fm1", label="music", open_since_utc=began + 300, heard_until_utc=began + 600)
    page.goto(f"{wall.url}#seconds=3600")
    canvas = loaded(page)
    assert meanings(canvas) == ["nothing", "music", "nothing"]
    canvas.hover(position=spot(canvas, drawn(canvas)[0][1] + 0.04))
    expect(page.locator("#tip")).to_contain_text("music, 10 min so far, since")

    wall.show("fm1", reason="stalled", open_label="music", open_since_utc=began + 300, heard_until_utc=began + 600)
    wait_for(lambda: meanings(canvas) == ["nothing", "music", "gap"])
    assert 0.16 < drawn(canvas)[1][1] < 0.175

    wall.store("fm1", parts + [("music", 60)] * 5 + [("gap", 60)] * 3 + [("noise", 60)] * 2, began)
    wall.show("fm1", label="speech", open_since_utc=began + 900)
    wait_for(lambda: meanings(canvas) == ["nothing", "music", "gap", "noise", "speech"], 50)


def test_200_whole_names_fit_a_full_hd_screen(new_page, wall):
    wall.show(*NAMES, label="speech_music", level_dbfs=-14.0, title="long " * 200)
    wall.show(NAMES[150], reason="http_error", detail="the server answered 404")
    wall.show(NAMES[199], label="owl", alarms=alarm())
    wall.show(NAMES[0], reason="ended")
    page = new_page(viewport={"width": 1920, "height": 1080})
    page.goto(wall.url)
    expect(page.locator("#summary")).to_have_text("200 sources · 1 in alarm · 1 down")
    assert page.locator(".name").all_text_contents()[:3] == [NAMES[199], NAMES[150], NAMES[1]]
    assert page.locator(".name").evaluate_all(CUT_OR_OUT_OF_SIGHT) == []
    expect(page.locator("#legend")).to_contain_text("owl")
    wall.publish({NAMES[5]: wall.sources[NAMES[5]]})
    expect(page.locator("article")).to_have_count(1)


def test_a_phone_shows_a_new_alarm_wherever_it_has_scrolled(new_page, wall):
    wall.show(*NAMES[:60], label="music")
    wall.show(NAMES[0], alarms=alarm())
    page, asked = new_page(**PHONE), set()
    page.on("request", lambda request: asked.update(re.findall(r"source=([^&]+)", request.url)))
    page.goto(f"{wall.url}#view=rows")
    loaded(page)
    page.locator("article").last.scroll_into_view_if_needed()
    expect(page.locator("canvas").last).to_have_attribute("aria-busy", "false")
    assert 2 < len(asked) < 30
    wall.show(NAMES[34], alarms=alarm("stuck"))
    expect(page.locator("#newest")).to_have_text(re.compile(f"^▲ {NAMES[34]}: stuck"))
    expect(page.locator("#newest")).to_be_in_viewport(ratio=1)
    expect(page.locator("article").nth(1)).not_to_be_in_viewport()
    page.locator("#newest").tap()
    expect(page.locator("article").nth(1)).to_be_in_viewport()
    for layout in ("Tiles", "Rows"):
        page.get_by_role("button", name=layout).tap()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_find_ignores_letter_case_accents_and_spaces(page, wall):
    wall.show("Ö1", "Ö1 Campus", "Rádio Comercial", "NRK Sørlandet", "Radio Łódź", "Straße", "Маяк")
    page.goto(wall.url)
    for search, names in [
        ("RADIO  com ", ["Rádio Comercial"]),
        ("ra\u0301dio", ["Rádio Comercial", "Radio Łódź"]),
        ("lodz", ["Radio Łódź"]),
        ("sorland", ["NRK Sørlandet"]),
        ("strasse", ["Straße"]),
        (" МАЯ", ["Маяк"]),
        ("o1 ", ["Ö1"]),
        ("o1 c", ["Ö1 Campus"]),
    ]:
        page.get_by_role("searchbox").fill(search)
        expect(page.locator(".name:visible")).to_have_text(names)


def test_eight_tabs_all_get_their_history(page, wall):
    wall.store("fm1", [("music", 60)] * 10, time.time() // 1 - 3600)
    wall.show("fm1")
    tabs = [page, *(page.context.new_page() for _ in range(7))]
    for tab in tabs:
        tab.goto(f"{wall.url}#seconds={DAY_S}&list=off")
        assert "music" in meanings(loaded(tab))
    wall.show("fm1", alarms=alarm())
    for tab in tabs:
        expect(tab).to_have_title("1 in alarm · streamseg")


def test_a_new_token_locks_an_open_page_until_it_is_given(page, wall):
    wall.show("fm1", title="Secret")
    page.goto(wall.url)
    expect(page.locator(".title")).to_have_text("Secret")
    for token in ("first token", "second token"):
        wall.server.config = HttpConfig(listen="127.0.0.1:0", token=token)
        expect(page.locator("#banner")).to_contain_text("This page needs the token.")
        expect(page.locator("article")).to_have_count(0)
        expect(page.get_by_role("button", name="Give the token")).to_be_visible()
        page.goto(wall.url.replace("//", f"//anyone:{token}@"))
        expect(page.locator(".title")).to_have_text("Secret")


def test_the_daemons_own_troubles_are_shown(page, wall):
    wall.publish({}, ("the disk is full",))
    page.goto(wall.url)
    expect(page.locator("#banner span")).to_have_text("the disk is full")
    wall.age_s = 45.0
    expect(page.locator("#banner")).to_contain_text("no audio for 45 s")
