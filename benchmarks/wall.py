"""How long the page takes to draw a stored day of many sources, and whether that makes live labels late.

    python -m benchmarks.wall --streams 200 --seconds 120

It runs `benchmarks.live_streams` with a generated day beside each live MP3 stream. Meanwhile Chromium, on the same
machine, opens that day on a 1920x1080 screen again and again. A draw lasts from the start of loading the page until
every timeline is on it. The first also starts the daemon's reader processes. The files are in the page cache.
"""

import argparse
import json
import tempfile
import threading
import time
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import median

from playwright.sync_api import Error

from benchmarks.live_streams import measure
from streamseg.timeline.utc import DAY_S, format_utc
from tests import stored
from tests.browser import chromium
from tests.daemon.harness import get
from tests.servers import wait_for

PAUSE_S = 5
ALL_DRAWN = """count => {
    const drawn = [...document.querySelectorAll("canvas[aria-busy=false]")];
    return drawn.length === count && performance.now() / 1000;
}"""


def store_day(folder: Path, streams: int, began_utc: float, mean_s: float) -> None:
    """Each source has an incident too."""
    stored.write_daily(folder, stored.run_records(stored.programme(began_utc, DAY_S, mean_s), began_utc))
    [day] = folder.glob("*.jsonl")
    for number in range(streams):
        (own := folder / "waiting" / f"s{number}").mkdir(parents=True)
        (own / day.name).write_bytes(day.read_bytes().replace(b'"fm1"', b'"s%d"' % number))
        stored.add_incident(own, began_utc + 60 * number, began_utc + 60 * number + 45)


def all_up(port: int) -> bool:
    with suppress(OSError):
        return all(source["label"] for source in json.loads(get(port, "/api/status")[1])["sources"])
    return False


def time_draws(port: int, streams: int, end_utc: float) -> list[float]:
    """Until the daemon has gone."""
    draws_s = []
    with chromium() as browser, suppress(Error):
        page = browser.new_page(viewport={"width": 1920, "height": 1080})
        while True:
            page.goto(f"http://127.0.0.1:{port}/#seconds={DAY_S}&end={format_utc(end_utc)}")
            seconds = page.wait_for_function(ALL_DRAWN, arg=streams, polling=50, timeout=60_000).json_value()
            if "stale" not in (page.locator("body").get_attribute("class") or ""):
                draws_s.append(round(seconds, 2))
            page.wait_for_timeout(1000 * PAUSE_S)
            page.goto("about:blank")
    return draws_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--streams", type=int, default=200, choices=range(1, 251), metavar="1..250")
    parser.add_argument("--seconds", type=int, default=120, choices=range(30, 3601), metavar="30..3600")
    parser.add_argument("--label-every", type=float, default=12, metavar="SECONDS", help="In the stored day.")
    options = parser.parse_args()
    began_utc, draws = (time.time() // DAY_S - 1) * DAY_S, Future()

    def client(port: int, _: threading.Event) -> None:
        try:
            wait_for(lambda: all_up(port))
            for day in Path(name).glob("waiting/*/*"):  # Only now, or the daemon would first record its downtime.
                day.rename(Path(name, "timelines", day.parent.name, day.name))
            draws.set_result(time_draws(port, options.streams, began_utc + DAY_S))
        except Exception as error:
            draws.set_exception(error)

    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        store_day(Path(name), options.streams, began_utc, options.label_every)
        live = measure(options.streams, options.seconds, "mp3", "bdasvm", Path(name), stack, client)
    if isinstance(draws.exception(), AssertionError) or not (draws_s := draws.result()):
        raise SystemExit("The run ended before every stream was up and the day was drawn. Is the machine idle?")
    timings = {"draws_s": draws_s, "median_draw_s": median(draws_s)}
    print(json.dumps(timings | {key: live[key] for key in ("streams", "gaps", "labels", "after_arrival")}, indent=2))


if __name__ == "__main__":
    main()
