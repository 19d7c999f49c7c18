"""The placing of audio in time, on a simulated clock."""

import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamseg.grid import SAMPLE_RATE, Audio, Missing
from streamseg.live.clock import Clock
from streamseg.live.events import Arrival, Dated, Down, Opened, Reason, Timing
from streamseg.live.stamps import Stamper
from streamseg.timeline.records import StartRecord, to_json
from streamseg.timeline.stretches import Gap
from streamseg.timeline.utc import DAY_S, parse_utc
from streamseg.timeline.writer import RunWriter

MIDNIGHT = parse_utc("2030-01-02")
OFFSET = MIDNIGHT - 5_000


class Station:
    """A source whose audio says when it was on air: each hop's power is its time."""

    def __init__(self, timing=Timing.LIVE, resume_at=None):
        self.now, self.offset = 1_000.0, OFFSET
        self.clock = Clock(self.offset, resume_at)
        self.blocks = []
        self.tell(Opened(timing))

    def tell(self, *news):
        self.blocks += self.clock.advance(news, self.now, self.offset)

    def send(self, aired_at, seconds=0.2):
        hops = round(seconds * 10)
        audio = Audio(np.broadcast_to(0, hops * 1600), aired_at + np.arange(hops) / 10, np.zeros(hops))
        self.tell(Arrival(audio, self.now))

    def burst(self, seconds):
        for age_s in np.arange(seconds, 0.1, -0.2):
            self.send(self.now - age_s)

    def play(self, seconds):
        for _ in range(round(seconds * 5)):
            self.now += 0.2
            self.send(self.now - 0.2)

    def wait(self, seconds):
        self.now += seconds
        self.tell()

    def fail(self, reason=Reason.DISCONNECTED):
        self.tell(Down(reason, "", self.now))

    @property
    def gaps(self):
        return [(b.reason, round(b.sample_count / SAMPLE_RATE, 1)) for b in self.blocks if isinstance(b, Missing)]

    @property
    def error_s(self):
        """The furthest that any audio was placed from when it was on air."""
        at, errors = self.clock.origin, []
        for block in self.blocks:
            errors += [abs(block.power[0] - at)] if isinstance(block, Audio) else []
            at += (block.sample_count if isinstance(block, Missing) else len(block.samples)) / SAMPLE_RATE
        return max(errors)


@pytest.mark.parametrize("burst_s", [0, 4, 16, 64])
def test_an_opening_burst_is_placed_before_the_connection(burst_s):
    station = Station()
    station.burst(burst_s)
    station.play(3)
    assert station.clock.origin == pytest.approx(1_000 - burst_s, abs=0.01)
    assert station.gaps == []


def test_a_quick_reconnect_does_not_repeat_audio():
    station = Station()
    station.play(10)
    station.fail()
    station.wait(1)
    station.tell(Opened(Timing.LIVE))
    station.burst(4)
    station.play(3)
    assert station.gaps == [("disconnected", 0.1)]
    assert station.error_s < 0.11


def test_a_long_outage_comes_in_pieces_with_its_reasons_and_ends_where_the_burst_begins():
    station = Station()
    station.play(10)
    station.wait(10.2)
    station.send(station.now - 10.2)  # What the decoder still held.
    station.fail(Reason.STALLED)
    assert station.gaps == [("stalled", 10)]
    station.wait(1)
    station.fail(Reason.REFUSED)
    station.wait(120)
    assert station.gaps[1:] == [("stalled", 1), ("refused", 55), ("refused", 55)]
    station.tell(Opened(Timing.LIVE))
    station.burst(4)
    station.play(3)
    assert station.gaps[4:] == [("refused", 6)]
    assert station.error_s < 0.01


@pytest.mark.parametrize(("caught_up_s", "gaps"), [(6, []), (0, [("stalled", 6)]), (2, [("stalled", 4)])])
def test_a_pause_is_a_gap_only_for_what_never_comes(caught_up_s, gaps):
    station = Station()
    station.play(10)
    station.wait(6)
    station.burst(caught_up_s)
    station.play(3)
    assert station.gaps == gaps
    assert station.error_s < 0.01


@pytest.mark.parametrize("drift", [-3e-4, 3e-4])
def test_days_of_drift_and_jitter_leave_the_time_right(drift):
    station, chance, worst_s = Station(), random.Random(1), 0.0
    station.play(3)
    aired_at = station.now
    for _ in range(3 * DAY_S // 10):
        aired_at += 10 * (1 + drift)
        station.now = aired_at + chance.uniform(0, 0.8)
        station.send(0, 10)
        worst_s = max(worst_s, abs(station.clock.origin + station.clock.position / SAMPLE_RATE - aired_at))
    assert abs(drift) * 3 * DAY_S > 60
    assert worst_s < 1
    assert station.gaps == []


@pytest.mark.parametrize("step_s", [-3_600, 3_600])
def test_a_step_of_the_system_clock_moves_utc_and_nothing_else(step_s):
    station = Station()
    stamper = Stamper(station.clock, delay_s=0)
    station.play(10)
    _, before_utc = stamper.advance(0, 10)
    station.offset += step_s
    station.play(10)
    start_utc, end_utc = stamper.advance(10, 20)
    assert station.gaps == []
    assert start_utc - before_utc == step_s
    assert end_utc == pytest.approx(station.now + station.offset, abs=0.01)


def test_records_are_cut_at_each_utc_midnight():
    clock = Clock(OFFSET, resume_at=4_990)
    writer = RunWriter(StartRecord("fm1"), Stamper(clock, delay_s=0))
    pieces = map(to_json, writer.write(Gap(0, (DAY_S + 30) * 16_000, "not_running")))
    assert [(piece["start"], piece["end"], piece["start_utc"], piece["end_utc"][8:19]) for piece in pieces] == [
        (0, 10, "2030-01-01T23:59:50.000Z", "02T00:00:00"),
        (10, DAY_S + 10, "2030-01-02T00:00:00.000Z", "03T00:00:00"),
        (DAY_S + 10, DAY_S + 30, "2030-01-03T00:00:00.000Z", "03T00:00:20"),
    ]


@pytest.mark.parametrize(("down_s", "gaps"), [(300, [("not_running", 296)]), (1, [])])
def test_a_run_carries_on_from_the_last_one(down_s, gaps):
    station = Station(resume_at=1_000 - down_s)
    station.burst(4)
    station.play(3)
    assert station.gaps == gaps
    assert station.error_s < 0.11


def test_a_dated_source_follows_its_dates_and_not_our_clock():
    station = Station()
    station.tell(Dated(station.now + OFFSET - 30))
    station.play(60)
    station.offset += 3_600
    station.tell(Dated(station.now + OFFSET - 30 + 0.5))
    station.play(20)
    assert Stamper(station.clock, 0).utc(80) == pytest.approx(station.now + OFFSET - 29.5, abs=0.01)
    assert station.gaps == []


def test_a_pipe_that_races_is_a_recording_and_one_that_keeps_time_is_live():
    racing, live = Station(Timing.PIPED), Station(Timing.PIPED)
    racing.burst(200)
    racing.wait(500)
    racing.play(3)
    live.burst(4)
    live.play(3)
    assert (racing.clock.origin, racing.gaps) == (1_000, [])
    assert live.clock.origin == pytest.approx(996)


@given(st.lists(st.tuples(st.sampled_from(["play", "wait", "burst", "fail"]), st.integers(1, 70)), max_size=12))
def test_whatever_happens_each_sample_is_given_out_once(script):
    station = Station()
    for action, seconds in [*script, ("wait", 5_000), ("fail", 0)]:
        if action == "fail":
            station.fail()
            station.tell(Opened(Timing.LIVE))
        else:
            getattr(station, action)(seconds)
    station.blocks += station.clock.finish(station.now)
    given_out = [b.sample_count if isinstance(b, Missing) else len(b.samples) for b in station.blocks]
    assert sum(given_out) == station.clock.position
    assert 0 < min(given_out) <= max(given_out) <= 60 * SAMPLE_RATE
    assert station.clock.origin + sum(given_out) / SAMPLE_RATE == pytest.approx(station.now, abs=0.11)
