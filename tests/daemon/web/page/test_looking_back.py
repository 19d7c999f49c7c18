import re

import pytest
from playwright.sync_api import expect

from streamseg.timeline.utc import DAY_S, parse_utc
from tests import stored
from tests.daemon.web.page.wall import PHONE, drawn, loaded, meanings, spot
from tests.servers import encoded, wait_for

MIDNIGHT = parse_utc("2026-03-02T00:00:00Z")
THE_DAY = "#seconds=86400&end=2026-03-03T00:00:00Z"


def minutes(label, count):
    return [(label, 60)] * count


@pytest.fixture
def day(wall):
    """Music from 21:00 the day before, 45 s of dead air at 06:00, a 5 s gap at 12:00, and then speech until 18:00."""
    morning = [*minutes("music", 540), ("silence", 45), ("music", 15), *minutes("music", 359), ("gap", 5)]
    afternoon = [("speech", 8), ("speech_music", 2)] * 2160
    wall.store("fm1", morning + afternoon, MIDNIGHT - 3 * 3600)
    stored.add_incident(wall.folder / "fm1", MIDNIGHT + 6 * 3600, MIDNIGHT + 6 * 3600 + 45)
    stored.add_incident(wall.folder / "fm1", MIDNIGHT - 600, MIDNIGHT + 3600, "leg_dead")
    wall.show("fm1")
    return wall


def test_a_day_is_drawn_to_scale_and_whatever_is_pointed_at_is_told_truly(page, day):
    page.goto(day.url + THE_DAY)
    canvas = loaded(page)
    names, shares = zip(*drawn(canvas), strict=True)
    assert names == ("music", "gap", "speech", "nothing")
    assert shares == pytest.approx([0.5, 0.002, 0.25, 0.25], abs=0.006)
    assert [name for name, _ in drawn(canvas, 0.9)][:4] == ["alarm", "music", "alarm", "music"]
    for hour, told in [
        (12, "^gap: stalled, 5 s, Mon 2 Mar 12:00:00 to 12:00:05"),
        (6, "^alarm: dead air, 45 s, Mon 2 Mar 06:00:00 to 06:00:45\nsilence, 45 s, Mon 2 Mar 06:00:00 to 06:00:45"),
        (3, "^music, 9 h, Sun 1 Mar 21:00:00 to Mon 2 Mar 06:00:00$"),
        (0.5, "^alarm: leg dead, 1 h 10 min, Sun 1 Mar 23:50:00 to Mon 2 Mar 01:00:00\nmusic, 9 h"),
        (15, r"^speech, 8 s, Mon 2 Mar 1[45]:\d\d:\d5 to 1[45]:\d\d:\d3$"),
        (21, "^nothing stored at Mon 2 Mar 2[01]"),
    ]:
        canvas.hover(position=spot(canvas, hour / 24))
        expect(page.locator("#tip")).to_have_text(re.compile(told.replace("\n", r"\s")))


def test_a_tap_on_a_phone_finds_a_short_gap(new_page, day):
    page = new_page(**PHONE, timezone_id="Asia/Kolkata")
    page.goto(day.url + THE_DAY)
    canvas = loaded(page)
    canvas.tap(position=spot(canvas, 0.51))
    expect(page.locator("#tip")).to_contain_text("gap: stalled, 5 s, Mon 2 Mar 17:30:00 to 17:30:05")
    box = page.locator("#tip").bounding_box()
    assert 0 <= box["x"] < box["x"] + box["width"] <= 360


def test_choosing_a_time_moving_zooming_and_going_back(new_page, day):
    page = new_page(timezone_id="Europe/Paris")
    page.goto(day.url)
    assert meanings(loaded(page)) == ["nothing"]
    page.get_by_label("Go to a day and time").fill("2026-03-02T07:00")
    expect(page).to_have_url(f"{day.url}#seconds=600&end=2026-03-02T06:05:00Z")
    assert meanings(loaded(page)) == ["music", "silence", "music"]
    expect(page.locator("#axis span").first).to_contain_text("Mon 2 Mar")

    for _ in range(5):
        page.get_by_label("Zoom in").click()
    expect(page.locator("#axis")).to_contain_text("07:00:01")
    assert drawn(loaded(page)) == [(name, pytest.approx(0.5, abs=0.05)) for name in ("music", "silence")]
    page.get_by_label("Later").click()
    assert meanings(loaded(page)) == ["silence"]

    address, box = page.url, page.locator("canvas").bounding_box()
    page.mouse.move(box["x"] + 5, box["y"] + 5)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.75, box["y"] + 5, steps=3)
    page.mouse.up()
    assert meanings(loaded(page)) == ["music", "silence"]
    dragged = page.url
    page.reload()
    assert (page.url, meanings(loaded(page))) == (dragged, ["music", "silence"])
    while page.url != address:  # A drag that pauses is several steps.
        page.go_back()
    wait_for(lambda: meanings(loaded(page)) == ["silence"])
    for _ in range(7):
        page.go_back()
    expect(page.get_by_role("button", name="Live")).to_have_attribute("aria-pressed", "true")


def test_the_axis_has_dates_and_follows_a_change_of_the_clocks(new_page, wall):
    wall.show("fm1")
    page = new_page(timezone_id="Europe/Paris")
    page.goto(f"{wall.url}#seconds=21600&end=2026-03-29T03:30:00Z&list=off")
    expect(page.locator("#axis span")).to_contain_text(["Sat 28 Mar", "Sun 29 Mar 00:00", "01:00", "03:00"])
    expect(page.locator("#axis")).not_to_contain_text("02:00")


def test_the_keyboard_reaches_the_strip_and_goes_through_it(page, day):
    page.goto(f"{day.url}#seconds=600&end=2026-03-02T06:05:00Z&list=off")
    canvas = loaded(page)
    page.locator(".name").focus()
    page.keyboard.press("Tab")
    expect(canvas).to_be_focused()
    for key, told in [("ArrowLeft", "music, 5 h 59 min"), ("ArrowLeft", "silence, 45 s"), ("ArrowLeft", "music, 9 h")]:
        page.keyboard.press(key)
        expect(page.locator("#tip")).to_contain_text(told)
    page.keyboard.press("PageUp")
    expect(page).to_have_url(re.compile("end=2026-03-02T05:55:00Z"))
    page.keyboard.press("+")
    expect(page).to_have_url(re.compile("seconds=200"))


def test_choosing_an_incident_goes_to_it_and_plays_its_clip(page, day):
    name, began = "ö & <b> {2} #1?", MIDNIGHT + DAY_S / 2
    day.store(name, [("speech", 60), ("silence", 40), ("speech", 60)], began - 60)
    clips = ["clips/a-start.mp3", "clips/a-end.mp3", "clips/deleted-end.mp3"]
    stored.add_incident(day.folder / name, began, began + 40, title="<i>Noon</i>", clips=clips)
    (day.folder / name / "clips").mkdir()
    for clip in clips[:2]:
        (day.folder / name / clip).write_bytes(encoded())
    stored.add_incident(day.folder / "fm1", MIDNIGHT + 20 * 3600, alarm="source_down")
    day.show(name)
    page.goto(day.url + THE_DAY)
    expect(page.locator("h2")).to_have_text("4 incidents on Mon 2 Mar")
    kinds = ["source down, still open", "dead air, 40 s", "dead air, 45 s", "leg dead, 1 h 10 min"]
    expect(page.locator(".kind")).to_have_text(kinds)

    page.get_by_role("button", name="On air: <i>Noon</i>").click()
    expect(page.locator(".name").first).to_have_text(name)
    assert meanings(loaded(page)) == ["speech", "silence", "speech"]
    audio = page.locator("audio")
    wait_for(lambda: audio.evaluate("audio => audio.src.includes('a-start') && audio.currentTime > 0"))
    expect(page.locator("#player button")).to_have_text(["▶ start", "▶ end"])
    page.get_by_role("button", name="▶ end").click()
    wait_for(lambda: audio.evaluate("audio => audio.src.includes('a-end') && audio.currentTime > 0"))
    page.go_back()
    expect(audio).to_be_hidden()
    assert audio.evaluate("audio => audio.paused")
    page.go_forward()
    page.reload()
    expect(page.locator("#player")).to_contain_text(f"{name}: dead air")
