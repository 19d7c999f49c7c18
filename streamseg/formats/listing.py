"""A file's timeline as a table for people to read in a terminal."""

from collections import Counter
from collections.abc import Iterable
from typing import TextIO

from streamseg.text import printable
from streamseg.timeline.records import Record

_ROW = "{:>10}  {:>10}  {:>9}  {:<13}  {:>10}  {:>9}"


def write_listing(records: Iterable[Record], stream: TextIO) -> None:
    """Each row is written as its record comes."""
    seconds: Counter[str] = Counter()
    for record in records:
        if record["type"] == "start":
            began = f", from {record['start_utc']}" if "start_utc" in record else ""
            print(printable(record["source"]) + began, file=stream)
            print(_ROW.format("start", "end", "length", "label", "confidence", "level"), file=stream)
        elif record["type"] == "end":
            shares = [f"{label} {total / record['duration']:.0%}" for label, total in seconds.most_common()]
            print(f"{_clock(record['duration'])} in all: {', '.join(shares) or 'no audio'}\n", file=stream)
        else:
            label, length_s = printable(record.get("label", "(damaged)")), record["end"] - record["start"]
            seconds[label] += length_s
            times = _clock(record["start"]), _clock(record["end"]), f"{length_s:.1f} s"
            scores = (
                (f"{record['confidence']:.2f}", f"{record['level_dbfs']:.0f} dBFS") if "label" in record else ("", "")
            )
            print(_ROW.format(*times, label, *scores).rstrip(), file=stream)


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}"
