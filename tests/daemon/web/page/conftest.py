from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from streamseg.daemon.config import HttpConfig
from streamseg.daemon.web.server import Server
from tests.browser import chromium
from tests.daemon.web.page.wall import Wall

expect.set_options(timeout=90_000)


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def new_page(browser):
    """Its pages must raise no error, and ask no other host for anything."""
    faults = []

    def new_page(**options):
        usual = {"viewport": {"width": 1400, "height": 720}, "timezone_id": "UTC"}
        context = stack.enter_context(browser.new_context(**usual | options))
        context.set_default_timeout(90_000)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        context.on("request", lambda request: "127.0.0.1:" in request.url or faults.append(request.url))
        return context.new_page()

    with ExitStack() as stack:
        yield new_page
    assert not faults


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def wall(tmp_path):
    wall = Wall(tmp_path)
    with Server(wall, HttpConfig(listen="127.0.0.1:0")) as wall.server:
        yield wall
