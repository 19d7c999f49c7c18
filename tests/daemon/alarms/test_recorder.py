"""Clips and restated alarms, from updates on simulated time."""

import time
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from streamseg.audio.file import read_samples
from streamseg.daemon.alarms.supervisor import Supervisor
from streamseg.daemon.loading import load_config
from streamseg.daemon.storage.clips import ClipStore
from streamseg.grid import Audio
from streamseg.timeline.records import SpanRecord, TitleRecord
from streamseg.timeline.utc import parse_utc
from tests.daemon.alarms.test_supervisor import UP
from tests.daemon.harness import source, table
from tests.support import stem

RATE = 16_000
ORIGIN = parse_utc("2026-03-01T23:58:00Z")


class Station:
    def __init__(self, folder, *tables, save=None):
        (folder / "c.toml").write_text(table("[output]", clips=True) + "".join(tables) + source("fm1", "mic"))
        self.config, self.saved = load_config(folder / "c.toml"), []
        self.supervisor = Supervisor(self.config.sources["fm1"], {}, save or self.saved.append)
        self.position_s, self.records = 0.0, []

    def update(self, **fields):
        position_utc = ORIGIN + self.position_s
        update = replace(UP, position_s=self.position_s, position_utc=position_utc, **fields)
        self.records += self.supervisor.take(update, time.monotonic() + (update.now_utc or position_utc) - ORIGIN)
        self.records += self.supervisor.restate(update)

    def hear(self, samples):
        for block in samples.astype(np.float32).reshape(-1, 3200):
            self.position_s += 0.2
            self.update(blocks=[Audio.from_mono(block)])

    def clips(self):
        """The samples of those that the last record names."""
        folder, store = self.config.sources["fm1"].folder, ClipStore()
        store.keep([folder], self.config.output)
        for clip in self.saved:
            store.save(clip)
        store.close(time.monotonic() + 60)
        return [read_samples(folder / name) for name in self.records[-1].clips]


def likeness(one, other):
    return np.corrcoef(one, other)[0, 1]


@pytest.mark.parametrize(("trip_s", "clear_s"), [(2, 1), (30, 10), (120, 70)])
def test_the_clips_hold_both_ends_of_a_fault_however_late_it_trips_and_clears(tmp_path, trip_s, clear_s):
    station = Station(tmp_path, table("[alarm.dead_air]", below_s=trip_s, clear_s=clear_s))
    music = stem("music")[: 40 * RATE] * 2
    station.hear(np.r_[music[: 20 * RATE], np.zeros(130 * RATE), music[5 * RATE :], music])
    assert station.records[-1].clips == (
        "clips/2026-03-01T235820Z-dead_air-start.mp3",
        "clips/2026-03-02T000030Z-dead_air-end.mp3",
    )
    start, end = station.clips()
    assert len(start) == len(end) == 30 * RATE
    for heard, quiet in ((start[: 15 * RATE], start[16 * RATE :]), (end[15 * RATE :], end[: 14 * RATE])):
        assert likeness(heard, music[5 * RATE : 20 * RATE]) > 0.97
        assert not quiet.any()


def test_an_outage_gets_its_clip_while_it_lasts(tmp_path):
    station = Station(tmp_path)
    station.hear(stem("music")[: 20 * RATE])
    down = {"up": False, "failed": True, "detail": "the server answered 404", "down_since_utc": ORIGIN + 20}
    for second in range(22, 55):
        station.update(**down, now_utc=ORIGIN + second)
    assert [(each.cause, each.since_utc) for each in station.records] == [("the server answered 404", ORIGIN + 20)]
    [start] = station.clips()
    assert likeness(start[: 15 * RATE], stem("music")[5 * RATE : 20 * RATE]) > 0.97


def test_a_source_needs_under_2_mb_even_if_no_clip_gets_written(tmp_path):
    slow = [table(f"[alarm.a{level}]", below_dbfs=-level, below_s=3600) for level in (15, 25, 35, 45)]
    off = [table(f"[alarm.{name}]", enabled=False) for name in ("stuck", "clipping")]
    station, noise = Station(tmp_path, *slow, *off), np.random.default_rng(0).normal(0, 1, RATE)
    tracemalloc.start()
    try:
        most = 0
        for level in np.repeat([10, 20, 30, 38, 50, 10, 50], 35):
            station.hear(noise * 10 ** (-level / 20))
            most = max(most, tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert 1_500_000 < most < 2_000_000


def test_an_open_alarm_is_restated_once_a_day_with_the_title_that_was_on_air(tmp_path):
    station = Station(tmp_path)
    for title, samples in (
        ("Before", stem("music")[: 2 * RATE]),
        (None, np.zeros(RATE)),
        ("After", np.zeros(30 * RATE)),
    ):
        if title:
            station.update(records=[TitleRecord("fm1", 0, title, ORIGIN + station.position_s)])
        station.hear(samples)
    for start in (60, 120, 180, 120 + 86_400):
        station.update(records=[SpanRecord("fm1", 0, 0, "silence", start_utc=ORIGIN + start)])
    assert [(type(each).__name__, round(each.start_utc - ORIGIN), each.title) for each in station.records] == [
        ("AlarmRecord", 32, "Before"),
        ("OpenAlarmRecord", 120, "Before"),
        ("OpenAlarmRecord", 86_520, "Before"),
    ]
