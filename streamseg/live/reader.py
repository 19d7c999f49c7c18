"""One thread per source: read it, say why that stopped, and try again for ever."""

import random
import time
from collections.abc import Callable

from streamseg.live.events import Ended, Outage
from streamseg.live.feed import Feed, Stopped
from streamseg.live.inputs.card import capture
from streamseg.live.inputs.local import read_stdin, replay
from streamseg.live.inputs.rtp import read_packets
from streamseg.live.inputs.station import read_url
from streamseg.live.spec import Kind

FIRST_RETRY_S, LAST_RETRY_S = 1.0, 15.0
STEADY_S = 30.0
"""A source that lasted this long is retried as if it had never failed."""

READERS: dict[Kind, Callable[[Feed], None]] = {
    Kind.FILE: replay,
    Kind.STDIN: read_stdin,
    Kind.CARD: capture,
    Kind.HTTP: read_url,
    Kind.PACKETS: read_packets,
}
"""A reader returns at the proper end of a recording, and raises in every other case."""


def retry_delay_s(failures: int) -> float:
    """Doubles with each failure in a row. Jittered, so that sources that failed together do not return together."""
    return float(min(FIRST_RETRY_S * 2 ** min(failures, 16), LAST_RETRY_S) * random.uniform(0.5, 1))


def follow(feed: Feed, failures: int = 0) -> None:
    kind = feed.spec.kind
    asked_s = 0.0
    while not feed.stop.wait(max(retry_delay_s(failures - 1), asked_s) if failures else 0):
        began = time.monotonic()
        try:
            with feed.attempt():
                READERS[kind](feed)
            break
        except Stopped:
            return
        except Exception as error:  # Whatever went wrong, it must end as this source's gap.
            feed.report(error)
            asked_s = error.retry_after_s if isinstance(error, Outage) else 0.0
        if kind is Kind.STDIN or (kind is Kind.FILE and feed.heard_s and not feed.spec.loop):
            break
        steady = min(feed.heard_s, time.monotonic() - began) > STEADY_S
        failures = 1 if steady else failures + 1
        feed.turn += not steady
    feed.put(Ended())
