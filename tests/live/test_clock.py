"""The placing of audio in time, case by case, on a simulated clock."""

import random

import pytest

from streamseg.grid import SAMPLE_RATE, Missing
from streamseg.live.clock_states import TRANSITIONS, State
from streamseg.live.events import Arrival, Dated, Ended, Reason, Timing, Title
from streamseg.timeline.utc import DAY_S
from tests.live.simulation import BEGIN, OFFSET, Station


def playing(seconds=10, burst_s=0, **settings):
    station = Station(**settings)
    station.burst(burst_s)
    station.play(seconds)
    return station


def hls(date_error_s=0, lag_s=0):
    station = Station(block_s=4, jitter_s=12, date_error_s=date_error_s)
    station.play(40, lag_s=lag_s)
    return station


def test_every_state_can_be_reached_and_left():
    assert set(TRANSITIONS) == set(State) == {after for row in TRANSITIONS.values() for after in row.values()}


@pytest.mark.parametrize("burst_s", [0, 4, 16, 100])
def test_an_opening_burst_is_placed_before_the_connection(burst_s):
    station = playing(3, burst_s)
    assert station.clock.origin == pytest.approx(BEGIN - burst_s, abs=0.01)
    assert station.gaps == []


@pytest.mark.parametrize(("silent_s", "burst_s"), [(0, 4), (10, 16)])
def test_a_reconnect_repeats_no_audio_and_keeps_what_fills_the_outage(silent_s, burst_s):
    station = playing(burst_s=burst_s)
    station.wait(silent_s)
    station.fail()
    station.reconnect(1, burst_s)
    station.play(3)
    assert station.gaps == [("disconnected", 0.1)]
    assert station.error_s < 0.11


def test_a_long_outage_is_written_as_it_goes_with_its_reasons_and_ends_where_the_burst_begins():
    station = playing(burst_s=4)
    station.wait(10.2)
    station.send(10.2)  # What the decoder still held.
    station.fail(Reason.STALLED)
    assert station.gaps == [("stalled", 5)]
    station.wait(1)
    station.fail(Reason.REFUSED)
    station.wait(120)
    assert station.gaps[1:] == [("stalled", 6), ("refused", 55), ("refused", 55)]
    assert (station.clock.present, station.clock.uptime.fault.since) == pytest.approx((station.now, BEGIN + 10.2))
    station.reconnect(0, 4)
    station.play(3)
    assert station.gaps[4:] == [("refused", 6)]
    assert station.error_s < 0.01
    assert station.clock.uptime.up_since == pytest.approx(station.now - 7)


@pytest.mark.parametrize(("caught_up_s", "gaps"), [(8, []), (0, [("stalled", 8)]), (2, [("stalled", 6)])])
def test_a_hitch_is_a_gap_only_for_what_never_comes(caught_up_s, gaps):
    station = playing()
    station.wait(8)
    station.burst(caught_up_s)
    station.play(3)
    assert (station.gaps, station.up) == (gaps, True)
    assert station.error_s < 0.01


@pytest.mark.parametrize("drift", [-3e-4, 3e-4])
def test_days_of_drift_and_jitter_leave_the_time_right(drift):
    station, chance, worst_s = playing(3), random.Random(1), 0.0
    aired_at = station.now
    for _ in range(3 * DAY_S // 30):
        aired_at += 30 * (1 + drift)
        station.now = aired_at + chance.uniform(0, 0.8)
        station.send(0, 30)
        worst_s = max(worst_s, abs(station.edges[-1][1] - OFFSET - aired_at))
    assert abs(drift) * 3 * DAY_S > 60
    assert worst_s < 1
    assert station.gaps == []


def test_a_server_that_runs_ahead_is_heard_at_the_pace_of_the_clock_and_then_at_its_newest():
    station = playing()
    station.run_ahead(100)
    station.play(15, lag_s=-100)
    assert station.clock.state is State.ON_TIME
    assert station.errors_s[-1] == pytest.approx(-100, abs=2)
    assert station.clock.skipped_s == pytest.approx(100, abs=2)
    assert (station.gaps, station.up) == ([], True)


def test_healthy_audio_after_a_server_ran_ahead_is_heard_at_once():
    station = playing()
    station.run_ahead(100)
    station.fail()
    station.reconnect(1, 4)
    station.play(2)
    assert station.up
    assert abs(station.errors_s[-1]) < 0.5


@pytest.mark.parametrize("speed", [1.2, 2, 30])
def test_a_fast_server_yields_no_more_airtime_than_has_passed(speed):
    station = Station(block_s=0.5)
    station.play(120, speed=speed)
    assert station.edges[-1][1] - station.edges[0][0] == pytest.approx(120, abs=3)
    assert station.heard_s == pytest.approx(120, rel=0.08)
    assert station.gaps == []


@pytest.mark.parametrize(("step_s", "gaps"), [(3_600, [("clock_step", 3_600)]), (0.5, []), (-1.5, [])])
def test_a_step_of_the_system_clock_leaves_no_hole(step_s, gaps):
    station = playing()
    station.offset += step_s
    station.play(90)
    assert (station.gaps, station.up) == (gaps, True)
    assert [start for start, _ in station.edges[1:]] == [end for _, end in station.edges[:-1]]
    assert abs(station.errors_s[-1]) < 0.01


@pytest.mark.parametrize("step_s", [-3_600, 50 * 365 * DAY_S])
def test_a_step_back_or_the_first_setting_of_the_clock_moves_utc_and_nothing_else(step_s):
    station = playing()
    station.offset += step_s
    station.play(10)
    assert (station.gaps, station.heard_s) == ([], pytest.approx(20))
    assert station.error_s < 0.01


def test_a_step_during_an_outage_is_not_written_minute_by_minute():
    station = playing()
    station.fail()
    station.offset += 20 * DAY_S
    station.wait(10)
    assert len(station.gaps) <= 3
    assert sum(length_s for reason, length_s in station.gaps if reason == "clock_step") == pytest.approx(20 * DAY_S)


@pytest.mark.parametrize(("kept_s", "dropped"), [(40, False), (0, False), (12, True)])
def test_a_pause_of_this_host_is_not_held_against_the_source(kept_s, dropped):
    station = playing()
    station.pause(40)
    for age_s in range(40, 40 - kept_s, -1):
        station.send(age_s, 1)
    if dropped:
        station.fail(Reason.OVERRUN)
        station.reconnect(1)
    station.play(3)
    assert station.gaps == ([("overrun", 40 - kept_s + dropped)] if kept_s < 40 else [])
    assert not station.was_down
    assert station.error_s < 0.01


def test_a_source_that_fails_after_a_pause_of_this_host_is_down_only_from_then():
    station = playing()
    station.pause(40)
    station.fail(Reason.REFUSED)
    assert station.gaps == [("overrun", 40)]
    assert station.clock.uptime.fault.since == pytest.approx(station.now)


@pytest.mark.parametrize(("down_s", "gaps"), [(300, [("not_running", 296)]), (1, [])])
def test_a_run_carries_on_from_the_last_one(down_s, gaps):
    station = playing(3, 4, resume_at=BEGIN - down_s)
    assert station.gaps == gaps
    assert station.error_s < 0.11


def test_a_dated_source_is_placed_by_its_dates_also_after_an_outage():
    station = hls(lag_s=30)
    station.wait(100)
    station.fail()
    station.reconnect(100)
    station.play(40, lag_s=30)
    assert station.error_s < 0.01
    assert station.heard_s == 80


@pytest.mark.parametrize("date_error_s", [-3 * 3_600, 3_600, 30])
def test_dates_that_cannot_be_true_give_way_to_the_time_of_arrival(date_error_s):
    station = hls(date_error_s)
    station.wait(12)
    station.fail(Reason.STALLED)
    assert station.error_s < 0.01
    assert station.clock.present == station.now


@pytest.mark.parametrize("date_error_s", [0, 3_600])
def test_audio_that_dates_show_to_be_lost_is_a_gap(date_error_s):
    station = hls(date_error_s)
    for _ in range(3):
        station.wait(3)
        station.play(32)
    assert station.gaps == [("decode_error", 3)] * 3
    assert station.error_s < 0.01


def test_dates_are_still_followed_after_a_long_pause_of_this_host():
    station = hls(lag_s=30)
    station.pause(200)
    for age_s in range(230, 30, -4):
        station.send(age_s)
    station.play(40, lag_s=30)
    assert station.gaps == []
    assert station.error_s < 0.01


def test_a_loss_that_both_dates_and_decoder_report_counts_once():
    station = hls()
    station.wait(7)
    station.tell(Dated(station.utc - 4), Arrival(Missing(3 * SAMPLE_RATE, "decode_error"), station.now))
    station.send(4)
    station.play(8)
    assert station.gaps == [("decode_error", 3)]


@pytest.mark.parametrize("jump_s", [-3_600, -20, 3_600])
def test_dates_that_jump_cost_no_audio(jump_s):
    station = hls()
    station.date_error_s = jump_s
    station.play(600)
    assert (station.gaps, station.heard_s) == ([], 640)


def test_a_title_keeps_its_place_in_a_burst_and_outlives_a_repeat():
    station = Station()
    station.send(2, 1)
    station.tell(Title("One"))
    station.send(1, 1)
    station.play(5)
    station.fail()
    station.tell(Title("Two"))
    station.reconnect(1, 4)
    station.play(2)
    assert station.blocks[1] == Title("One")
    assert [block for block in station.blocks if isinstance(block, Title)] == [Title("One"), Title("Two")]


def test_a_pipe_that_races_is_a_recording_and_one_that_keeps_time_is_live():
    racing, live = playing(0, 200, timing=Timing.PIPED), playing(3, 4, timing=Timing.PIPED)
    racing.wait(500)
    racing.play(3)
    assert (racing.clock.origin, racing.gaps) == (BEGIN, [])
    assert live.clock.origin == pytest.approx(BEGIN - 4)


@pytest.mark.parametrize("ahead_s", [4, 300])
def test_a_pipe_that_starts_slowly_and_then_races_loses_nothing(ahead_s):
    station = playing(timing=Timing.PIPED)
    station.run_ahead(ahead_s)
    station.tell(Ended())
    assert station.heard_s == pytest.approx(10 + ahead_s)
