"""One letter is one hop of 0.1 s: `#` is loud, `.` quiet, `L` and `R` have a dead leg and `P` is out of phase."""

import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamseg.daemon.alarms.rules import Alarms, Rule
from streamseg.grid import Audio, to_power
from tests.support import stem

RULES = {
    "dead_air": Rule({"below": 30, "labels": 120}, 10, -40, ("noise", "silence")),
    "source_down": Rule({"down": 30}, 10),
    "leg_dead": Rule({"leg_dead": 30}, 10),
    "out_of_phase": Rule({"out_of_phase": 30}, 10),
}


class Station:
    def __init__(self):
        self.alarms, self.now = Alarms("fm1", RULES, {}), 1000.0
        self.records = []

    def hear(self, hops):
        self.now += len(hops) / 10
        power = [to_power(-70 if hop == "." else -20) for hop in hops]
        self.alarms.add_audio(power, [{"L": 1, "P": 2, "R": 3}.get(hop, 0) for hop in hops], self.now)
        return self.changes()

    def label(self, label, seconds):
        self.now += seconds
        self.alarms.add_label(label, seconds, self.now)
        return self.changes()

    def link(self, seconds):
        """One letter a second: `u` for up, `d` for down."""
        for letter in seconds:
            self.now += 1
            self.alarms.add_link(None if letter == "u" else "the server answered 404", 1, self.now)
        return self.changes()

    def restart(self, rules=RULES):
        self.alarms = Alarms("fm1", rules, json.loads(json.dumps(self.alarms.state())))

    def changes(self):
        self.records += (new := self.alarms.take(self.now))
        return [(each.alarm, each.state, round(each.utc - 1000, 1)) for each in new]

    def faults(self):
        clears = [each for each in self.records if each.state == "cleared"]
        return [(each.cause, round(each.since_utc - 1000, 1), round(each.until_utc - 1000, 1)) for each in clears]


@pytest.fixture
def station():
    return Station()


def test_dead_air_trips_and_clears_on_time(station):
    assert station.hear("#" * 50 + "." * 400) == [("dead_air", "tripped", 35)]
    assert station.alarms.active == (("dead_air", pytest.approx(1005)),)
    assert station.hear("#" * 150) == [("dead_air", "cleared", 55)]
    assert station.alarms.state() == {}


def test_sound_before_the_limit_starts_the_count_again(station):
    assert station.hear(("." * 290 + "#" * 10) * 5) == []


@pytest.mark.parametrize("pattern", ["." * 145 + "####" + "." * 151, "#........." * 30])
def test_clicks_neither_reset_nor_clear_dead_air(station, pattern):
    [(alarm, state, at)] = station.hear(pattern * 3)
    assert (alarm, state) == ("dead_air", "tripped")
    assert 30 <= at <= 31.5


def test_a_short_return_does_not_clear(station):
    assert [change[1] for change in station.hear(("." * 300 + "#" * 90) * 3)] == ["tripped"]


def test_real_speech_never_trips_and_clears_despite_its_pauses(station):
    power = Audio.from_mono(stem("speech")).power.tolist()
    assert min(power) < to_power(-40)
    station.hear("." * 300)
    station.alarms.add_audio(power * 5, [0] * len(power) * 5, station.now + len(power) / 2)
    [(_, state, at)] = station.changes()
    assert state == "cleared"
    assert 40 <= at < 45


def test_noise_and_silence_add_up_and_a_blip_does_not_reset_them(station):
    assert station.label("noise", 60) + station.label("music", 1) + station.label("silence", 58) == []
    assert station.label("noise", 5) == [("dead_air", "tripped", 120)]
    assert station.label("speech", 20) == [("dead_air", "cleared", 134)]


def test_silence_that_turns_into_hiss_is_still_dead_air(station):
    assert len(station.hear("." * 400) + station.label("silence", 40)) == 1
    assert station.label("noise", 20) + station.hear("#" * 200) == []
    assert [change[1] for change in station.label("music", 3)] == ["cleared"]


def test_an_outage_trips_and_clears_on_time(station):
    assert station.link("d" * 29 + "u" * 10 + "d" * 29 + "u" * 11) == []
    assert station.link("d" * 40 + "u" * 20) == [("source_down", "tripped", 109), ("source_down", "cleared", 129)]


def test_a_flapping_source_counts_as_down(station):
    assert station.link(("d" + "u" * 8) * 20) == [("source_down", "tripped", 37)]


@pytest.mark.parametrize(("letter", "alarm"), [("L", "leg_dead"), ("P", "out_of_phase")])
def test_a_stereo_fault_is_neither_reset_nor_cleared_by_silence(station, letter, alarm):
    assert station.hear(letter * 200 + "." * 100 + letter * 100 + "." * 200) == [(alarm, "tripped", 40)]
    assert station.hear("#" * 100) == [(alarm, "cleared", 70)]


def test_counts_and_trips_survive_gaps_and_restarts(station):
    station.hear("." * 200)
    station.link("d" * 5 + "u" * 10)
    station.restart()
    assert station.hear("." * 100) == [("dead_air", "tripped", 45)]
    active = station.alarms.active
    station.restart()
    assert station.hear("." * 400) == []
    assert station.alarms.active == active
    station.restart()
    assert station.hear("#" * 100) == [("dead_air", "cleared", 95)]


def test_an_alarm_whose_rule_is_removed_clears(station):
    station.hear("." * 300)
    station.restart({})
    assert station.changes() == [("dead_air", "cleared", 30)]
    assert station.alarms.state() == {}


@pytest.mark.parametrize(
    ("hops", "fault"),
    [
        ("####......###" + "." * 400 + "###..####", ("level below -40 dBFS", 1.3, 41.3)),
        ("#" * 10 + "L" * 200 + "." * 100 + "L" * 150 + "." * 100, ("the left leg is dead", 1, 46)),
        ("R" * 350, ("the right leg is dead", 0, 35)),
        ("." * 300 + "#" * 50 + "." * 50, ("level below -40 dBFS", 0, 40)),
    ],
)
def test_a_clear_gives_the_cause_and_the_first_and_last_moment(station, hops, fault):
    station.hear(hops + "#" * 150)
    assert station.faults() == [fault]


def test_the_moments_outlast_gaps_and_restarts(station):
    for hops in ("." * 200, "." * 200, "", "#" * 110):
        station.hear(hops)
        station.now += 100
        station.restart()
    assert station.faults() == [("level below -40 dBFS", 0, 140)]


def test_dead_air_that_went_on_as_hiss_ends_with_the_hiss(station):
    station.hear("." * 400)
    station.label("noise", 50)
    station.alarms.add_audio([0.01] * 500, [0] * 500, station.now)
    station.label("music", 3)
    assert station.faults() == [("level below -40 dBFS", 0, 90)]


def test_messages_give_the_cause_and_local_times(station, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1")
        time.tzset()
        station.link("d" * 135 + "u" * 10)
    time.tzset()
    assert [each.message for each in station.records] == [
        "the server answered 404, since 1970-01-01 01:16:40 CET",
        "back to normal after 2 min 15 s: the server answered 404, "
        "from 1970-01-01 01:16:40 CET to 1970-01-01 01:18:55 CET",
    ]


def test_an_alarm_that_the_first_release_left_open_clears(station):
    saved = {"dead_air": {"since_utc": 900.0, "causes": ["below"], "lasted_s": {"below": 30}}}
    station.alarms = Alarms("fm1", RULES, saved)
    assert station.hear("." * 50 + "#" * 100) == [("dead_air", "cleared", 15)]
    assert station.faults() == [(None, -100, 5)]


@given(
    st.lists(st.tuples(st.sampled_from("#.LP"), st.sampled_from([1, 4, 15, 90, 310])), max_size=20), st.integers(1, 50)
)
def test_any_chunking_gives_the_same_alarms(runs, size):
    hops, pieces = "".join(letter * count for letter, count in runs), Station()
    changes = [change for at in range(0, len(hops), size) for change in pieces.hear(hops[at : at + size])]
    assert sorted(change[:2] for change in changes) == sorted(change[:2] for change in Station().hear(hops))
