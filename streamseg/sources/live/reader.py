"""One thread per source: read it, say why that stopped, and try again for ever."""

import math
import random
import socket
import ssl
import time
from collections.abc import Callable

import av

from streamseg.errors import StreamsegError
from streamseg.sources.live.link import Link, Stopped
from streamseg.sources.live.local import read_stdin, replay
from streamseg.sources.live.news import Down, Ended, Outage, Reason
from streamseg.sources.live.redact import redact
from streamseg.sources.live.spec import Kind

FIRST_RETRY_S, LAST_RETRY_S = 1.0, 15.0
STEADY_S = 30.0
"""A source that lasted this long is retried as if it had never failed."""

READERS: dict[Kind, Callable[[Link], None]] = {Kind.FILE: replay, Kind.STDIN: read_stdin}
"""A reader returns at the proper end of a recording, and raises in every other case."""


def retry_delay_s(failures: int) -> float:
    """Doubles with each failure in a row. Jittered, so that sources that failed together do not return together."""
    return float(min(FIRST_RETRY_S * 2 ** min(failures, 16), LAST_RETRY_S) * random.uniform(0.5, 1))


def follow(link: Link, failures: int = 0) -> None:
    kind = link.spec.kind
    while not link.stop.wait(retry_delay_s(failures - 1) if failures else 0):
        began = time.monotonic()
        link.stall_s, link.heard_s = link.spec.stall_s, 0.0
        try:
            link.expect_audio()
            READERS[kind](link)
            break
        except Stopped:
            return
        except Exception as error:  # Whatever went wrong, it must end as this source's gap.
            outage = _explain(error, link)
            link.ring.put(Down(outage.reason, redact(str(outage)), time.monotonic()))
        finally:
            link.deadline = math.inf
        if kind is Kind.STDIN:
            break
        failures = 1 if min(link.heard_s, time.monotonic() - began) > STEADY_S else failures + 1
    link.ring.put(Ended())


def _explain(error: Exception, link: Link) -> Outage:
    """FFmpeg's messages hold the URL, so only their `strerror` is used."""
    match error:
        case Outage():
            return error
        case TimeoutError() | av.error.ExitError():
            return link.stalled()
        case ssl.SSLCertVerificationError():
            return Outage(Reason.TLS_ERROR, f"the certificate is not accepted: {error.verify_message}")
        case ssl.SSLError():
            return Outage(Reason.TLS_ERROR, f"TLS failed: {error.reason}")
        case ConnectionRefusedError():
            return Outage(Reason.REFUSED, "the connection was refused")
        case ConnectionError():
            return Outage(Reason.DISCONNECTED, error.strerror or "the connection was lost")
        case socket.gaierror():
            return Outage(Reason.UNREACHABLE, f"the host was not found: {error.strerror}")
        case av.error.HTTPError():
            return Outage(Reason.HTTP_ERROR, str(error.strerror))
        case OSError():
            return Outage(Reason.UNREACHABLE, error.strerror or str(error))
        case av.FFmpegError():
            return Outage(Reason.UNREADABLE, str(error.strerror))
        case StreamsegError():
            return Outage(Reason.UNREADABLE, str(error))
    return Outage(Reason.CRASHED, f"{type(error).__name__}: {error}")
