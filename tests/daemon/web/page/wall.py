"""The real web server over a status that the test makes up, and ways to look at the page."""

from itertools import groupby

from playwright.sync_api import expect

from streamseg.daemon.status import DaemonStatus, SourceStatus
from streamseg.reports.colours import COLOURS
from tests import stored

PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}
_ROW_OF_PIXELS = """(canvas, share) => {
    const bytes = canvas.getContext("2d").getImageData(0, share * canvas.height, canvas.width, 1).data;
    return Array.from({length: canvas.width}, (_, x) => bytes.slice(4 * x, 4 * x + 4))
        .map(([r, g, b, a]) => a ? "#" + ((1 << 24) + (r << 16) + (g << 8) + b).toString(16).slice(1) : "");
}"""
_MEANINGS = {colour: label for label, colour in COLOURS.items()} | {"": "nothing", "#ff4d38": "alarm"}


class Wall(DaemonStatus):
    age_s = 0.0

    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    @property
    def url(self):
        return f"http://127.0.0.1:{self.server.port}/"

    def show(self, *names, **fields):
        """Add or replace sources. Unless told otherwise, they are up."""
        fields = {"up": "reason" not in fields} | fields
        self.publish({**self.sources, **{name: SourceStatus(name, self.folder / name, **fields) for name in names}})

    def store(self, name, parts, began):
        stored.write_daily(self.folder / name, stored.run_records(parts, began, name))


def drawn(canvas, share_of_height=0.1):
    """What a strip shows from left to right, each with its share of the width."""
    pixels = [_MEANINGS.get(colour, "gap") for colour in canvas.evaluate(_ROW_OF_PIXELS, share_of_height)]
    return [(meaning, len(list(run)) / len(pixels)) for meaning, run in groupby(pixels)]


def meanings(canvas):
    return [meaning for meaning, _ in drawn(canvas)]


def loaded(page):
    """The first strip, once it shows the chosen window."""
    canvas = page.locator("canvas").first
    expect(canvas).to_have_attribute("aria-busy", "false")
    return canvas


def spot(canvas, share):
    return {"x": share * canvas.bounding_box()["width"], "y": 5}
