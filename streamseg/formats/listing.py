"""A file's timeline as a table for people to read in a terminal."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TextIO

from streamseg.text import clock_time, printable
from streamseg.timeline.records import EndRecord, GapRecord, Record, SpanRecord, StartRecord
from streamseg.timeline.utc import format_utc

_ROW = "{:>10}  {:>10}  {:>9}  {:<13}  {:>10}  {:>9}"


def write_listing(records: Iterable[Record], stream: TextIO) -> None:
    """Each row is written as its record comes."""
    seconds: dict[str, float] = defaultdict(float)
    for record in records:
        match record:
            case StartRecord():
                began = "" if record.start_utc is None else f", from {format_utc(record.start_utc)}"
                print(printable(record.source) + began, file=stream)
                print(_ROW.format("start", "end", "length", "label", "confidence", "level"), file=stream)
            case EndRecord():
                shares = [
                    f"{label} {total / record.duration:.0%}"
                    for label, total in sorted(seconds.items(), key=lambda pair: -pair[1])
                ]
                print(f"{clock_time(record.duration, 1)} in all: {', '.join(shares) or 'no audio'}\n", file=stream)
            case SpanRecord() | GapRecord():
                if isinstance(record, SpanRecord):
                    what = printable(record.label), f"{record.confidence:.2f}", f"{record.level_dbfs:.0f} dBFS"
                else:
                    what = "(damaged)" if record.reason == "decode_error" else "(no audio)", "", ""
                seconds[what[0]] += (length_s := record.end - record.start)
                times = clock_time(record.start, 1), clock_time(record.end, 1), f"{length_s:.1f} s"
                print(_ROW.format(*times, *what).rstrip(), file=stream)
