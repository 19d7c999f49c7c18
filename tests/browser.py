"""Debian's Chromium, for the page's tests and benchmark."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support import need


@contextmanager
def chromium():
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=need("chromium"), args=["--disable-gpu", "--disable-quic"])
