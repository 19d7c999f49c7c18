"""An accelerated week of one HTTP stream with reconnects. Fails if memory, threads or descriptors grow.

    python -m benchmarks.week [--days 7]

The stream is a recording that the server cuts off every ten minutes, read as fast as it can be labelled. Beside it a
second source fails without pause in each of several ways, which wears on what only live streams use.
"""

import argparse
import itertools
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import psutil

from streamseg.live.monitor import Monitor
from streamseg.live.spec import SourceSpec
from streamseg.model import load_model
from streamseg.options import Options
from streamseg.timeline.records import GapRecord
from tests import servers

MAX_GROWTH_MB = 8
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


def measure(url: str, days: float) -> list[tuple[float, int, int]]:
    monitor, options = Monitor(), Options(load_model())
    monitor.add(SourceSpec("stream", f"{url}/stream", speed=float("inf"), may_end=True), options)
    monitor.add(SourceSpec("faulty", f"{url}/faulty.m3u", stall_s=0.5), options)
    samples, gaps, report_h = [], 0, 0.0
    hours = 0.0
    while hours < 24 * days:
        updates = monitor.step()
        gaps += sum(isinstance(record, GapRecord) for update in updates.values() for record in update.records)
        hours = updates["stream"].position_s / 3600
        if len(samples) < hours * 60:
            samples.append(now := usage())
            if hours >= report_h:
                print(
                    f"{hours:6.1f} h  {gaps:6} gaps  {now[0]:6.1f} MB  {now[1]} threads  {now[2]} descriptors",
                    flush=True,
                )
                report_h += 24 * days / 14
        time.sleep(0.02)
    monitor.close()
    return samples


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--days", type=float, default=7, help="length of the audio; a day takes about 2 minutes")
    days = parser.parse_args().days
    with tempfile.TemporaryDirectory() as folder, servers.http_server(routes()) as server:
        Path(folder, "sitecustomize.py").write_text(NO_BACK_OFF)
        sys.path.insert(0, folder)  # The workers inherit it.
        samples = measure(server.url, days)
    quarter = len(samples) // 4
    early, late = (
        [statistics.median(values) for values in zip(*part, strict=True)]
        for part in (samples[quarter : 2 * quarter], samples[-quarter:])
    )
    growth = [after - before for before, after in zip(early, late, strict=True)]
    print("From the second quarter to the last: {:+.1f} MB, {:+.0f} threads, {:+.0f} descriptors".format(*growth))
    return int(growth[0] > MAX_GROWTH_MB or max(growth[1:]) > 2)


if __name__ == "__main__":
    sys.exit(main())
