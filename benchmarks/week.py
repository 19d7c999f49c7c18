"""An accelerated week of each kind of input. Fails if memory, threads or descriptors grow, or if an input fails.

    python -m benchmarks.week [--days 7] [--only hls_fmp4 rtp]

`monitor` is the whole path, workers and engine included. Its stream is a recording that the server cuts off every ten
minutes, read as fast as it can be labelled. Beside it a second source fails without pause in each of several ways.

Every other case is one unbroken connection of a live input, read by a worker's loop with its pacing switched off.
Each case has a process of its own. It needs ffmpeg, openssl, PortAudio and the `test` extra.
"""

import argparse
import gc
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import psutil

from benchmarks.endless_inputs import Inputs
from streamseg.grid import SAMPLE_RATE, Audio
from streamseg.live import feed
from streamseg.live.events import Arrival, Down
from streamseg.live.inputs.hls import follower
from streamseg.live.monitor import Monitor
from streamseg.live.spec import SourceSpec
from streamseg.live.worker_process import Loop
from streamseg.live.workers import Order
from streamseg.model import load_model
from streamseg.options import Options
from tests import servers

CASES = ["monitor", *(name for name in vars(Inputs) if not name.startswith("_"))]
MAX_GROWTH_MB = 8
SAMPLES = 40
NO_BACK_OFF = "import streamseg.live.reader as reader\nreader.LAST_RETRY_S = 0.2\n"


def usage() -> tuple[float, int, int]:
    """Resident MB, threads and descriptors of this process and its workers."""
    processes = [psutil.Process(), *psutil.Process().children()]
    resident, threads, descriptors = zip(
        *((p.memory_info().rss, p.num_threads(), p.num_fds()) for p in processes), strict=True
    )
    return sum(resident) / 1e6, sum(threads), sum(descriptors)


def routes() -> dict[str, object]:
    audio, titles = servers.encoded(), itertools.count()

    def cut_off(request: servers.Request) -> None:
        request.server.requests.clear()
        request.head(content_length=10**12)
        for _ in range(15):
            request.wfile.write(audio)

    def titled(request: servers.Request) -> None:
        request.head("ICY 200 OK", icy_metaint=32_000)
        request.wfile.write(audio[:32_000] + b"\2" + f"StreamTitle='{next(titles)}';".encode().ljust(32, b"\0"))

    ogg = servers.encoded("-t", 2, "-c:a", "libopus", "-f", "ogg")
    faults = itertools.cycle(
        (titled, servers.not_found, servers.document(ogg * 2), servers.document(bytes(20_000)), servers.stalling)
    )
    return {
        "/stream": cut_off,
        "/faulty": lambda request: next(faults)(request),
        "/faulty.m3u": servers.document("faulty"),
    }


def monitored_s(stack: ExitStack, folder: Path) -> Iterator[float]:
    """Runs the whole path, and keeps saying how much audio has passed."""
    (folder / "sitecustomize.py").write_text(NO_BACK_OFF)
    sys.path.insert(0, str(folder))  # The workers inherit it.
    url = stack.enter_context(servers.http_server(routes())).url
    monitor, options = stack.enter_context(closing(Monitor())), Options(load_model())
    monitor.add(SourceSpec("stream", f"{url}/stream", speed=float("inf"), may_end=True), options)
    monitor.add(SourceSpec("faulty", f"{url}/faulty.m3u", stall_s=0.5), options)
    while True:
        if update := monitor.step(0.1).get("stream"):
            yield update.position_s


def received_s(case: str, stack: ExitStack, folder: Path) -> Iterator[float]:
    """The same for one input and a worker's loop."""
    feed.MAX_LIVE_SPEED, follower._reload_s = 1e9, lambda _: 0.02
    inputs, loop = Inputs(stack, folder), Loop()
    loop.orders.append(Order(0, getattr(inputs, case)()))
    while True:
        for event in (events := loop.tick().events.get(0, [])):
            if isinstance(event, Down):
                raise SystemExit(f"{case}: {event.detail}")
            if isinstance(event, Arrival) and isinstance(event.block, Audio):
                inputs.heard_s += event.block.sample_count / SAMPLE_RATE
        yield inputs.heard_s
        time.sleep(0 if events else 0.002)


def grows(case: str, days: float) -> bool:
    samples = []
    gc.freeze()
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        for heard_s in monitored_s(stack, Path(name)) if case == "monitor" else received_s(case, stack, Path(name)):
            if heard_s / (days * 86_400) > len(samples) / SAMPLES:
                gc.collect()  # As a worker does every few seconds.
                samples.append(usage())
                if len(samples) > SAMPLES:
                    break
    early, late = (
        [statistics.median(values) for values in zip(*part, strict=True)]
        for part in (samples[SAMPLES // 4 : SAMPLES // 2], samples[-SAMPLES // 4 :])
    )
    megabytes, threads, descriptors = (after - before for before, after in zip(early, late, strict=True))
    print(f"{case:14}{late[0]:7.1f} MB{megabytes:+7.1f} MB{threads:+4.0f} threads{descriptors:+4.0f} descriptors")
    return megabytes > MAX_GROWTH_MB or max(threads, descriptors) > 2


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--days", type=float, default=7, help="of audio; a day of one case takes a few minutes")
    parser.add_argument("--only", nargs="+", default=CASES, choices=CASES, metavar="CASE", help=", ".join(CASES))
    options = parser.parse_args()
    if len(options.only) == 1:
        return int(grows(options.only[0], options.days))
    print("Memory in the last quarter, and the growth since the second:", flush=True)
    command = [sys.executable, "-m", "benchmarks.week", "--days", str(options.days), "--only"]
    return int(sum(subprocess.run([*command, case]).returncode != 0 for case in options.only) > 0)


if __name__ == "__main__":
    sys.exit(main())
