"""Time `report` and `cues` on a month of one station, `export` on a day, and a quota on a year.

python -m benchmarks.report [--repeats N]
"""

import argparse
import resource
import statistics
import tempfile
from pathlib import Path

from streamseg.timeline.records import TitleRecord, to_json
from streamseg.timeline.utc import DAY_S, parse_utc
from tests import stored
from tests.support import run

BEGAN_UTC = parse_utc("2026-03-01T00:00:00Z")


def measure(repeats: int, *arguments: object) -> str:
    """The median of whole processes."""
    cpu_s = []
    for _ in range(repeats):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        run(*arguments, check=True)
        cpu_s.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2]))
    return f"{statistics.median(cpu_s):.2f} s of CPU"


def write_station(folder: Path, days: int) -> None:
    """A new label every 12 s, and a new title every 200 s."""
    for day in range(days):
        began = BEGAN_UTC + day * DAY_S
        records = stored.run_records(stored.programme(began, DAY_S, seed=day), began)
        titles = [to_json(TitleRecord("fm1", at, f"Song {at}", began + at)) for at in range(0, DAY_S, 200)]
        stored.write_daily(folder, records + titles)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    repeats, zone = parser.parse_args().repeats, ("--timezone", "Europe/Paris")
    with tempfile.TemporaryDirectory() as scratch:
        write_station(folder := Path(scratch, "fm1"), 365)
        month = sorted(folder.glob("2026-03-*"))
        for title, paths, arguments in (
            ("report of a month by the hour", month, ("report", "--by", "hour", *zone)),
            ("cues of a month", month, ("cues", "--format", "csv", *zone)),
            ("incidents of a month", month, ("incidents", *zone)),
            ("export of a day as CSV", month[:1], ("export", "--format", "csv")),
            (
                "quota of a year",
                [*folder.iterdir()],
                ("report", "--by", "week", "--hours", "6-19", "--days", "mon-fri", *zone),
            ),
        ):
            megabytes = sum(path.stat().st_size for path in paths) / 1e6
            print(f"{title}, {megabytes:.0f} MB: {measure(repeats, *arguments, *paths)}")


if __name__ == "__main__":
    main()
