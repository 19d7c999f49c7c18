"""Time `report` on a month of one station, and `export` on a day of it: python -m benchmarks.report"""

import resource
import statistics
import tempfile
import time
from pathlib import Path

from streamseg.timeline.utc import DAY_S, parse_utc
from tests import stored
from tests.support import run

BEGAN_UTC = parse_utc("2026-03-01T00:00:00Z")


def measure(*arguments: object) -> str:
    """The median of five whole processes."""
    cpu_s, wall_s = [], []
    for _ in range(5):
        before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        run(*arguments, check=True)
        wall_s.append(time.perf_counter() - began)
        cpu_s.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2]))
    return f"{statistics.median(cpu_s):.2f} s of CPU, {statistics.median(wall_s):.2f} s in all"


def main() -> None:
    for mean_s in (30, 12, 6):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, "fm1")
            stored.write_daily(folder, stored.run_records(stored.programme(BEGAN_UTC, 31 * DAY_S, mean_s), BEGAN_UTC))
            megabytes = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
            print(f"A new label every {mean_s} s, {megabytes:.0f} MB:")
            print(
                "  report of 31 days by hour:", measure("report", folder, "--by", "hour", "--timezone", "Europe/Paris")
            )
            print("  export of a day as CSV:   ", measure("export", folder / "2026-03-02.jsonl", "--format", "csv"))


if __name__ == "__main__":
    main()
