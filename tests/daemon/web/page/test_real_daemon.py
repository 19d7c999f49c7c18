import re
import signal
from urllib.parse import quote

from playwright.sync_api import expect

from tests.daemon.harness import ANY_PORT, Daemon, source, table
from tests.daemon.web.page.wall import drawn, spot
from tests.servers import free_port, http_server, icecast, wait_for

HTML = '<img src=x onerror="document.title=1"><script>document.title=2</script> &amp; <b>bold</b>'
TOKEN = "0123456789abcdef0123"


def tips_of_gaps(page):
    canvas, left = page.locator("canvas"), 0
    for meaning, share in drawn(canvas):
        for part in (0.1, 0.5, 0.9) if meaning == "gap" else ():
            page.mouse.move(0, 0)
            canvas.hover(position=spot(canvas, left + share * part))
            expect(page.locator("#tip")).to_be_visible()
            yield page.locator("#tip").text_content()
        left += share


def test_live_hung_killed_and_restarted(page, tmp_path):
    port = free_port()
    with icecast() as server, server.feed("fm") as url:
        config = table("[http]", listen=f"127.0.0.1:{port}", token=TOKEN) + source("fm & <i>", url)
        with Daemon(tmp_path, config) as daemon:
            page.goto(f"http://wall:{TOKEN}@127.0.0.1:{port}/#seconds=300")
            expect(page.locator(".label")).to_contain_text("speech")
            expect(page.locator(".dbfs")).to_have_text(re.compile(r"\d+ dBFS"))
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
            wait_for(lambda: any("gap: not running" in tip for tip in tips_of_gaps(page)))
        assert daemon.events("started"), "the log of a killed daemon is still JSON"


def test_causes_of_outages_and_of_a_failed_reload_are_shown(page, tmp_path):
    with http_server({"/locked": lambda request: request.head("HTTP/1.0 401 Unauthorized")}) as server:
        locked = server.url.replace("//", "//user:hunter2hunter2@") + "/locked"
        config = ANY_PORT + source("locked", locked) + source("missing", f"{server.url}/missing")
        with Daemon(tmp_path, config) as daemon:
            page.goto(f"http://127.0.0.1:{daemon.port}/")
            for name, code in [("locked", "401"), ("missing", "404")]:
                detail = page.locator(f"[data-source={name}] .detail")
                expect(detail).to_contain_text(code)
                logged = f"{name} is down: {detail.text_content()}"
                wait_for(lambda logged=logged: logged in [line["message"] for line in daemon.events("source_down")])
            daemon.reload(config + "colour = 1\n")
            expect(page.locator("#banner")).to_contain_text(re.compile("The last reload failed.*colour"))
            assert "hunter2" not in page.content()
            daemon.reload(config)
            expect(page.locator("#banner")).to_be_hidden()
