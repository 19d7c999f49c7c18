"""What holds for a live source whatever happens to it, in whatever order."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamseg.grid import SAMPLE_RATE, Audio, Missing
from streamseg.live.events import Reason
from tests.live.simulation import Station

FEW_SECONDS = 2.5
KINDS = {
    "stream": {"block_s": 0.5},
    "segments": {"block_s": 4, "jitter_s": 12},
    "dated": {"block_s": 4, "jitter_s": 12, "date_error_s": 0},
    "misdated": {"block_s": 4, "jitter_s": 12, "date_error_s": -3 * 3_600},
}


def misdate(station, error_s):
    if station.date_error_s is not None:
        station.date_error_s = error_s


def step_clock(station, seconds):
    station.offset += seconds


HAPPENINGS = {
    "play": Station.play,
    "stall": Station.wait,
    "hitch": lambda station, s: (station.wait(s), station.burst(s)),
    "run ahead": Station.run_ahead,
    "drift fast": lambda station, s: station.play(s, speed=1.01),
    "drift slow": lambda station, s: station.play(s, speed=0.99),
    "double speed": lambda station, s: station.play(s, speed=2),
    "quarter speed": lambda station, s: station.play(s, speed=0.25),
    "damage": Station.damage,
    "outage": lambda station, s: (station.fail(), station.wait(s), station.fail(Reason.REFUSED), station.reconnect(1)),
    "reconnect": lambda station, s: (station.fail(), station.reconnect(0.5, s)),
    "restart": lambda station, s: station.reconnect(0, s / 10),
    "pause": Station.pause,
    "overrun": lambda station, s: (station.pause(s), station.fail(Reason.OVERRUN), station.reconnect(0.5, 4)),
    "step": step_clock,
    "dates forward": misdate,
    "dates back": lambda station, s: misdate(station, -2 * s),
}
lengths_s = st.one_of(st.floats(0.1, 3), st.floats(3, 150))
histories = st.lists(st.tuples(st.sampled_from(list(HAPPENINGS)), lengths_s), max_size=10)
every_kind = pytest.mark.parametrize("kind", KINDS)
thoroughly = settings(max_examples=60)


def after(kind, history):
    station = Station(**KINDS[kind])
    for happening, seconds in history:
        HAPPENINGS[happening](station, seconds)
    return station


@every_kind
@thoroughly
@given(histories)
def test_records_tile_utc_up_to_the_present_and_never_lie_in_the_future(kind, history):
    station = after(kind, history)
    station.wait(300)
    station.fail()
    station.finish()
    assert all(before[1] == following[0] <= following[1] for before, following in pairwise(station.edges))
    assert station.future_s < FEW_SECONDS
    assert station.utc - station.edges[-1][1] < (140 if "dated" in kind else 0.11)
    assert station.position == station.clock.position
    gaps = [block for block in station.blocks if isinstance(block, Missing) and block.reason != "clock_step"]
    assert all(0 < gap.sample_count <= 60 * SAMPLE_RATE for gap in gaps)


@every_kind
@thoroughly
@given(histories, st.floats(0.5, 100), st.floats(0, 100))
def test_fresh_audio_is_never_dropped_as_a_repeat(kind, history, outage_s, burst_s):
    station = after(kind, history)
    station.fail()
    station.reconnect(outage_s, burst_s)
    given_before, connected_utc = len(station.blocks), station.utc
    station.play(40)
    station.wait(FEW_SECONDS)
    aired = np.concatenate([block.power for block in station.blocks[given_before:] if isinstance(block, Audio)])
    opening_s = FEW_SECONDS + station.block_s
    assert np.sum(aired > connected_utc + opening_s) >= (40 - opening_s) * 10 - 1
    assert station.up


@every_kind
@thoroughly
@given(histories)
def test_a_source_that_is_healthy_again_is_soon_up_and_on_time(kind, history):
    station = after(kind, history)
    misdate(station, KINDS[kind].get("date_error_s"))
    station.play(80)
    gaps = station.gaps
    station.play(20)
    assert (station.up, station.gaps) == (True, gaps)
    assert abs(station.errors_s[-1]) < (140 if "dated" in kind else 5 + station.opened.jitter_s)


@thoroughly
@given(histories, st.sampled_from(["stall", "damage", "outage"]), st.floats(0.3, 0.9), st.floats(0.5, 12))
def test_a_source_that_loses_much_of_its_time_is_down_and_stays_down(history, loss, share, heard_s):
    station, verdicts = after("stream", history), []
    station.play(20)
    heard_s, began = round(heard_s * 2) / 2, station.now
    lost_s = heard_s * share / (1 - share)
    while len(verdicts) < 4 or station.now < began + 60:
        HAPPENINGS[loss](station, lost_s)
        station.play(heard_s)
        verdicts.append(station.up)
    for _ in range(4):
        HAPPENINGS[loss](station, lost_s)
        assert not station.up
        station.play(heard_s)
        assert not station.up


@every_kind
def test_a_server_at_a_quarter_of_the_speed_is_down(kind):
    station = after(kind, [("play", 20), ("quarter speed", 100)])
    assert not station.up
    assert station.clock.uptime.fault.reason == "stalled"


def test_the_fault_says_how_much_is_missing_and_since_when():
    station = after("stream", [("play", 60)])
    since = station.now
    for _ in range(3):
        station.wait(8)
        station.play(1)
    station.wait(1)
    fault = station.clock.uptime.fault
    assert (fault.reason, fault.detail[2:], fault.since) == ("stalled", "% of the audio is missing", since)
    assert 85 <= int(fault.detail[:2]) <= 95


def test_a_loss_that_goes_on_is_down_and_ends_with_the_first_audio():
    station = after("stream", [("play", 20), ("damage", 5), ("damage", 5)])
    assert station.clock.uptime.fault.reason == "decode_error"
    station.play(1)
    assert station.up


@given(st.floats(0, 0.08), st.floats(0.5, 30))
def test_a_source_that_loses_little_stays_up(share, heard_s):
    station = after("stream", [("play", 5)])
    for _ in range(int(120 / heard_s)):
        station.damage(heard_s * share)
        station.play(heard_s)
        assert station.up
