"""Writes timelines as the daemon stores them. Records are JSON data here; `typed` gives the program's types."""

import random
from itertools import groupby

from streamseg.grid import SAMPLE_RATE
from streamseg.text import json_line
from streamseg.timeline.labels import LABELS
from streamseg.timeline.records import StartRecord, from_json, to_json
from streamseg.timeline.stretches import Gap, Span
from streamseg.timeline.utc import DAY_S, format_utc, parse_utc

GAP = "gap"


def run_records(parts, began=None, source="fm1", **header):
    """One run of `(label, seconds)`. With `began` it is dated and has `change` records, as a live run does."""
    origin = parse_utc(began) if isinstance(began, str) else began
    found, at = [to_json(StartRecord(source, model="bdasvm", model_hash="0123abcd", **header))], 0
    for label, seconds in parts:
        first, at = at, at + round(seconds * SAMPLE_RATE)
        if label == GAP:
            found.append(Gap(first, at, "stalled").record(source))
        else:
            found += [{"type": "change", "source": source, "start": first / SAMPLE_RATE, "label": label}] * (
                origin is not None
            )
            found.append(Span(first, at, label, 0.912, -21.3).record(source))
    if origin is None:
        return found
    return [found[0] | {"start_utc": format_utc(origin)}, *(with_utc(record, origin) for record in found[1:])]


def with_utc(record, origin_utc):
    return record | {f"{key}_utc": format_utc(origin_utc + record[key]) for key in ("start", "end") if key in record}


def typed(records):
    return [from_json(record) for record in records]


def write(path, *runs):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json_line(record) for run in runs for record in run))
    return path


def write_daily(folder, records):
    for date, day in groupby(records[1:], lambda record: record["start_utc"][:10]):
        write(folder / f"{date}.jsonl", records[:1], day)


def programme(began_utc, seconds, mean_s=12.0, seed=0):
    """Random labels that last `mean_s` on average, cut as the daemon cuts them: each minute, and at UTC midnight."""
    rng, label = random.Random(seed), None
    at, end, day = round(began_utc * 10), round((began_utc + seconds) * 10), DAY_S * 10
    while at < end:
        [label] = rng.choices(LABELS, [0 if each == label else 10 if each in LABELS[:4] else 1 for each in LABELS])
        until = min(end, at + 5 + round(rng.expovariate(1 / (10 * mean_s - 5))))
        while at < until:
            length = min(until - at, 600, day - at % day)
            yield label, length / 10
            at += length


def add_incident(folder, since_utc, until_utc=None, alarm="dead_air", **fields):
    """Append an alarm that trips after 30 s and clears after 10 s. Each day between restates it."""
    trip = {"type": "alarm", "source": folder.name, "alarm": alarm, "state": "tripped", "message": "it is too quiet"}
    trip |= {"start_utc": format_utc(since_utc + 30), "since_utc": format_utc(since_utc), **fields}
    dated = [(since_utc + 30, trip)]
    if until_utc:
        days = range(int((since_utc + 30) // DAY_S) + 1, int((until_utc + 10) // DAY_S) + 1)
        dated += [(day * DAY_S, trip | {"type": "open_alarm", "state": "open"}) for day in days]
        times = {"start_utc": format_utc(until_utc + 10), "until_utc": format_utc(until_utc)}
        dated.append((until_utc + 10, trip | {"state": "cleared", "message": "back to normal", **times}))
    folder.mkdir(parents=True, exist_ok=True)
    for utc_s, record in dated:
        with (folder / f"{format_utc(utc_s)[:10]}.jsonl").open("a") as file:
            file.write(json_line(record))
