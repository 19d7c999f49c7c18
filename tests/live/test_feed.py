"""The pace at which a feed lets its input read, on simulated time."""

import time

import pytest

from streamseg.audio.convert import convert_pending
from streamseg.grid import SAMPLE_RATE, Missing
from streamseg.live.awake import PAUSE_S, AwakeTime
from streamseg.live.events import Down, Outage, Reason, Timing
from streamseg.live.feed import MAX_LIVE_SPEED, TICK_S, Feed, Stopped
from streamseg.live.inputs.bare import BareStream
from streamseg.live.spec import SourceSpec
from tests.servers import MP3_BYTES_PER_S, encoded


class Host:
    """The worker's loop for one MP3 stream, whose socket holds `waiting` bytes."""

    def __init__(self, monkeypatch):
        self.now, self.waiting, self._read = 1_000.0, 0, 0
        self._audio = encoded()
        monkeypatch.setattr(time, "monotonic", lambda: self.now)
        self.awake = AwakeTime()
        self.feed = Feed(SourceSpec("fm", "http://127.0.0.1/"), self.awake)
        monkeypatch.setattr(self.feed._failed, "wait", self._run)
        self.ticks = iter(())

    def listen(self, ticks):
        """Each tick is the time since the last, and the seconds of audio that came in it. Returns how it ended."""
        self.ticks = iter(ticks)
        with pytest.raises((Outage, Stopped)) as ending, self.feed.attempt():
            self.feed.open(Timing.LIVE)
            self.feed.hand_over(BareStream("mp3", b"", self._receive).poll)
        return ending.value

    def reported(self, error):
        self.feed.report(error)
        self.feed.read()
        return [event.reason for event in self.feed.take([]) if isinstance(event, Down)]

    def _run(self):
        while not self.feed._failed.is_set():
            if (tick := next(self.ticks, None)) is None:
                self.feed.stop.set()
            passed_s, audio_s = tick or (0, 0)
            self.now, self.waiting = self.now + passed_s, self.waiting + round(audio_s * MP3_BYTES_PER_S)
            self.awake.beat()
            self.feed.read()
            self.feed.take(*convert_pending([self.feed.converter]))

    def _receive(self):
        at = self._read % len(self._audio)
        data = self._audio[at : at + min(self.waiting, 4_000)]
        self._read, self.waiting = self._read + len(data), self.waiting - len(data)
        return data


@pytest.fixture
def host(monkeypatch):
    return Host(monkeypatch)


def steady(seconds, speed=1):
    return [(TICK_S, TICK_S * speed)] * round(seconds / TICK_S)


def test_a_silent_socket_is_a_stall_after_ten_seconds(host):
    ending = host.listen(steady(3) + steady(60, speed=0))
    assert (ending.reason, host.now) == (Reason.STALLED, pytest.approx(1_013, abs=1.2))
    assert host.reported(ending) == [Reason.STALLED]


def test_a_pause_of_the_host_is_no_stall_and_its_backlog_is_read(host):
    assert isinstance(host.listen([*steady(2), (40, 0), (TICK_S, 40), *steady(3)]), Stopped)
    assert host.feed.heard_s == pytest.approx(45, abs=0.2)


@pytest.mark.parametrize(("since_s", "reason"), [(1, Reason.OVERRUN), (20, Reason.DISCONNECTED)])
def test_a_connection_that_breaks_just_after_a_pause_is_our_fault(host, since_s, reason):
    host.listen([*steady(2), (PAUSE_S + 1, 0), *steady(since_s)])
    assert host.reported(ConnectionResetError()) == [reason]


def test_a_flood_is_read_no_faster_than_one_burst_and_twice_the_clock(host):
    assert isinstance(host.listen(steady(15, speed=1_000)), Stopped)
    assert host.feed.heard_s == pytest.approx(122 + 15 * MAX_LIVE_SPEED, abs=1)


def test_a_host_that_cannot_keep_up_starts_afresh(host):
    assert host.listen([(8, 8)] * 20).reason is Reason.OVERRUN


def test_a_long_loss_does_not_hold_up_the_audio_after_it(host, monkeypatch):
    waits = []
    monkeypatch.setattr(host.feed.stop, "wait", waits.append)
    host.feed.open(Timing.LIVE)
    host.feed.deliver([Missing(600 * SAMPLE_RATE, "disconnected")])
    assert waits == []
