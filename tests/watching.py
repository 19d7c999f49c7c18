"""Runs live sources through a real `Monitor`, and holds every timeline to the format's promises."""

import time
from contextlib import contextmanager
from functools import cache
from itertools import pairwise

import pytest

from streamseg.live.monitor import Monitor
from streamseg.live.spec import SourceSpec
from streamseg.model import load_model
from streamseg.options import Options
from streamseg.timeline.labels import WITH_SPEECH
from streamseg.timeline.records import to_json
from streamseg.timeline.utc import parse_utc
from tests.servers import wait_for


@cache
def model():
    return load_model("bdasvm")


def of_type(records, *types):
    return [record for record in records if record["type"] in types]


def check_run(records):
    """One whole live run: its spans and gaps tile it, in seconds and in UTC."""
    assert [records[0]["type"], records[-1]["type"]] == ["start", "end"]
    stretches = of_type(records, "span", "gap")
    edges = [{"end": 0, "end_utc": records[0]["start_utc"]}, *stretches]
    for before, after in pairwise(edges):
        assert (after["start"], after["start_utc"]) == (before["end"], before["end_utc"])
        assert after["end"] > after["start"]
        assert after["end"] - after["start"] <= 60 or after["reason"] == "not_running"
    assert records[-1]["duration"] == edges[-1]["end"]
    assert records[-1]["lost"] == pytest.approx(sum(gap["end"] - gap["start"] for gap in of_type(records, "gap")))


class Source:
    """All that the monitor has said of one source."""

    def __init__(self):
        self.records, self.details, self.heard_s, self.last = [], [], 0.0, None

    def take(self, update):
        self.records += map(to_json, update.records)
        self.heard_s += sum(len(block.samples) for block in update.blocks if hasattr(block, "samples")) / 16_000
        self.details += [update.detail] if update.detail and update.detail not in self.details else []
        self.last = update

    @property
    def reasons(self):
        return [gap["reason"] for gap in of_type(self.records, "gap")]

    @property
    def outages(self):
        """Without the damage that a stream may show as it breaks off."""
        return [reason for reason in self.reasons if reason != "decode_error"]

    @property
    def titles(self):
        return [record["title"] for record in of_type(self.records, "title")]

    @property
    def start_utc(self):
        return parse_utc(self.records[0]["start_utc"])

    @property
    def is_speech(self):
        spans = of_type(self.records, "span")
        speech_s = sum(span["end"] - span["start"] for span in spans if span["label"] in WITH_SPEECH)
        return speech_s > self.heard_s / 2


class Watcher(dict):
    def __init__(self):
        self.monitor = Monitor()

    def add(self, name, url, resume_from_utc=None, **settings):
        self.monitor.add(SourceSpec(name, str(url), **settings), Options(model()), resume_from_utc=resume_from_utc)
        self[name] = Source()
        return self[name]

    def take(self, updates):
        for name, update in updates.items():
            self[name].take(update)

    def until(self, condition):
        try:
            wait_for(lambda: self.take(self.monitor.step()) or condition())
        except AssertionError as error:
            error.add_note(str({name: (each.heard_s, each.reasons, each.details) for name, each in self.items()}))
            raise

    def hear(self, seconds, *sources):
        """Run until each of the sources, or all, has given this much more audio."""
        goals = [(source, source.heard_s + seconds) for source in sources or self.values()]
        self.until(lambda: all(source.heard_s >= goal for source, goal in goals))

    def run_for(self, seconds):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end)


@contextmanager
def watching(**urls):
    watcher = Watcher()
    try:
        for name, url in urls.items():
            watcher.add(name, url)
        yield watcher
    finally:
        watcher.take(watcher.monitor.close())
    for source in watcher.values():
        check_run(source.records)
