"""The HLS client against faulty servers, on simulated time. A segment's bytes say which moment it holds."""

from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from types import SimpleNamespace
from unittest import mock
from urllib.parse import urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamseg.live.events import Outage, Reason
from streamseg.live.inputs.hls import follower
from streamseg.live.inputs.hls.follower import Fetched, Follower, Lost
from streamseg.live.inputs.hls.position import Position
from streamseg.live.inputs.hls.server import Server
from streamseg.live.inputs.http import ErrorStatus
from streamseg.live.inputs.playlist import parse_playlist
from streamseg.timeline.utc import format_utc, parse_utc

EPOCH = parse_utc("2030-01-01")
START_S = 1200.0
MASTER = "#EXT-X-STREAM-INF:BANDWIDTH=1\n/main/list\n#EXT-X-STREAM-INF:BANDWIDTH=1\n/backup/list"
dated_or_not = pytest.mark.parametrize("dated", [False, True])


@dataclass
class Encoder:
    """Slot `n` holds the time from `n * length_s`, and is listed once that is over."""

    length_s: float = 2
    dated: bool = False
    listed: int = 8
    first_slot: int = 0
    renumber: int = 0
    date_error_s: float = 0
    gaps: tuple = ()

    def playlist(self, now):
        end = int(now // self.length_s)
        slots = range(max(self.first_slot, end - self.listed), end)
        lines = [f"#EXT-X-TARGETDURATION:{self.length_s}", f"#EXT-X-MEDIA-SEQUENCE:{slots.start + self.renumber}"]
        date = format_utc(EPOCH + self.date_error_s + slots.start * self.length_s)
        lines += [f"#EXT-X-PROGRAM-DATE-TIME:{date}"] * self.dated
        for slot in slots:
            lines += [*["#EXT-X-GAP"] * (slot in self.gaps), f"#EXTINF:{self.length_s},", str(slot)]
        return "\n".join(lines)


class World:
    """The clock, the feed and the HTTP client. `fault(path, t)` may raise, or give another body or `(url, body)`."""

    def __init__(self, encoder, fault=lambda path, t: None, url="/main/list"):
        self.encoder, self.fault, self.url = encoder, fault, f"http://host{url}"
        self.now, self.stall_s, self.hls_position = START_S, max(10, 3 * encoder.length_s), Position()
        self.deadline, self.requests, self.heard = 0, [], []

    def monotonic(self):
        return self.now

    def time(self):
        return EPOCH + self.now

    def sleep(self, seconds):
        self.now += seconds + 0.001

    def time_left(self):
        if self.now >= self.deadline:
            raise Outage(Reason.STALLED, "stalled")
        return self.deadline - self.now

    @contextmanager
    def get(self, url, _headers=None, *, idle_s=5):
        self.requests.append((self.now, path := urlsplit(url).path))
        self.now += 0.01
        try:
            body = self.fault(path, self.now - START_S)
        except TimeoutError:
            self.now += min(idle_s, self.time_left())
            raise
        url, body = body if isinstance(body, tuple) else (url, body)
        name = url.rpartition("/")[2]
        body = body or {"master": MASTER, "list": self.encoder.playlist(self.now)}.get(name, name)
        yield SimpleNamespace(url=url, chunks=lambda: iter(()), gather=lambda *_: body.encode())

    def run(self, seconds):
        """Connects, and again a second after each outage. Gives the slots heard, with what lay between them."""
        with mock.patch.object(follower, "time", self):
            while self.now < START_S + seconds:
                try:
                    self.attempt(START_S + seconds)
                except (Outage, TimeoutError) as outage:
                    self.heard.append(getattr(outage, "reason", Reason.STALLED))
                    self.now += 1
        return self.heard

    def attempt(self, end):
        self.deadline = self.now + self.stall_s
        with self.get(self.url) as reply:
            media = first = parse_playlist(reply.gather(), reply.url)
        server = Server(self, self.url, first, None)
        if self.url.endswith("master"):
            media = server.find(3, renew=False)
        for item in Follower(self, server, media):
            if isinstance(item, Fetched):
                self.deadline = self.now + self.stall_s
            self.heard.append(int(item.data) if isinstance(item, Fetched) else item if isinstance(item, Lost) else "?")
            if self.now > end:
                return

    @property
    def slots(self):
        return [each for each in self.heard if isinstance(each, int)]

    @property
    def breaks(self):
        return [each for each in self.heard if not isinstance(each, int)]

    def assert_whole(self):
        assert self.heard == list(range(self.heard[0], self.heard[-1] + 1))
        self.assert_caught_up()

    def assert_caught_up(self):
        assert self.slots == sorted(set(self.slots))
        assert self.now / self.encoder.length_s - self.slots[-1] < 3


def failing(error, from_s, to_s, where=""):
    def fault(path, t):
        if from_s < t < to_s and where in path:
            raise ErrorStatus(error, 0) if isinstance(error, int) else error

    return fault


@pytest.mark.parametrize("length_s", [1, 2, 6, 10])
def test_a_playlist_is_loaded_no_more_often_than_the_rfc_allows(length_s):
    world = World(encoder := Encoder(length_s))
    world.fault = lambda path, t: encoder.playlist(START_S + min(t, 60)) if path.endswith("list") else None
    world.run(60 + world.stall_s - length_s - 1)
    loads = [at - START_S for at, path in world.requests if path.endswith("list")]
    assert min(b - a for a, b in pairwise(loads) if b < 60) >= length_s
    assert length_s / 2 <= min(b - a for a, b in pairwise(loads) if b < 60 + world.stall_s) < length_s


@pytest.mark.parametrize(("length_s", "dated"), [(1, False), (2, True), (4, False), (6, True)])
@pytest.mark.parametrize("where", ["", "list", "/main/"])
@pytest.mark.parametrize("url", ["/main/list", "/master"])
@pytest.mark.parametrize(("error", "for_s"), [(503, 5), (TimeoutError(), 2)])
def test_a_few_seconds_of_failures_lose_nothing(error, for_s, url, where, length_s, dated):
    world = World(Encoder(length_s, dated), failing(error, 23, 23 + for_s, where), url)
    world.run(70)
    world.assert_whole()


@dated_or_not
@pytest.mark.parametrize("age_s", [3, 20, 900])
def test_a_stale_copy_from_a_cache_is_waited_out(age_s, dated):
    encoder = Encoder(dated=dated)
    world = World(encoder, lambda path, t: 20 < t < 25 and "list" in path and encoder.playlist(START_S + 20 - age_s))
    world.run(60)
    world.assert_whole()


@dated_or_not
def test_after_a_longer_outage_it_goes_on_from_the_next_listed_segment(dated):
    world = World(Encoder(dated=dated, listed=30), failing(503, 20, 45))
    world.run(80)
    assert set(world.breaks) == {Reason.HTTP_ERROR}
    assert world.slots == list(range(world.slots[0], world.slots[-1] + 1))


@pytest.mark.parametrize(
    ("error", "reason"), [(404, Reason.HTTP_ERROR), (500, Reason.HTTP_ERROR), (TimeoutError(), Reason.STALLED)]
)
@pytest.mark.parametrize("length_s", [1, 2, 6])
def test_one_segment_that_never_comes_costs_only_itself(error, reason, length_s):
    slot = int((START_S + 24) / length_s)
    world = World(Encoder(length_s, listed=12), failing(error, 0, 999, f"/{slot}"))
    world.run(80)
    assert world.heard[world.heard.index(slot - 1) :][:3] == [slot - 1, Lost(length_s, reason), slot + 1]
    assert len(world.breaks) == 1


@dated_or_not
def test_segments_that_left_the_playlist_are_a_gap_of_their_length(dated):
    world = World(Encoder(1, dated, listed=3), failing(503, 20, 26))
    world.run(40)
    [lost] = world.breaks
    before, _, after = world.heard[world.heard.index(lost) - 1 :][:3]
    assert lost == Lost(after - before - 1, Reason.HTTP_ERROR)


def test_a_segment_marked_as_a_gap_is_not_asked_for():
    world = World(Encoder(gaps=(610, 611)))
    world.run(40)
    assert world.heard[world.heard.index(609) :][:4] == [609, *[Lost(2, Reason.NO_AUDIO)] * 2, 612]
    assert not any(path.endswith(("610", "611")) for _, path in world.requests)


@pytest.mark.parametrize(("dated", "renumber"), [(False, 0), (True, 0), (True, -500), (True, 5000)])
@pytest.mark.parametrize("length_s", [2, 6])
@pytest.mark.parametrize("death", ["refused", "segments", "frozen", "hung"])
def test_a_backup_variant_takes_over_without_a_gap(death, length_s, dated, renumber):
    main, backup = Encoder(length_s, dated), Encoder(length_s, dated, renumber=renumber * 2 // length_s // 2)

    def fault(path, t):
        if path == "/backup/list":
            return backup.playlist(START_S + t)
        if t > 20 and path.startswith("/main") and not (death == "segments" and "list" in path):
            if death == "frozen":
                return "list" in path and main.playlist(START_S + 20)
            raise TimeoutError if death == "hung" else ConnectionRefusedError
        return None

    (world := World(main, fault, "/master")).run(90)
    world.assert_whole()


@pytest.mark.parametrize("renumber", [-500, 5000])
def test_a_backup_with_other_numbers_and_no_dates_is_joined_afresh(renumber):
    backup, dead = Encoder(renumber=renumber), failing(404, 20, 999, "/main")
    world = World(Encoder(), lambda path, t: backup.playlist(START_S + t) if path == "/backup/list" else dead(path, t))
    world.url = "http://host/master"
    world.run(60)
    assert world.breaks == ["?"]
    world.assert_caught_up()


def test_a_variant_that_is_dead_from_the_start_is_passed_over():
    (world := World(Encoder(), failing(404, -1, 999, "/main"), "/master")).run(20)
    world.assert_whole()


@pytest.mark.parametrize("by", ["redirect", "master"])
@pytest.mark.parametrize("status", [401, 403, 404, 410])
@pytest.mark.parametrize("length_s", [2, 6])
def test_an_expired_token_is_renewed_from_the_first_url(by, status, length_s):
    def fault(path, t):
        fresh = f"/{int(t // 25)}/list"
        if path == "/redirect":
            return f"http://edge{fresh}", None
        if path == "/master":
            return f"#EXT-X-STREAM-INF:BANDWIDTH=1\n{fresh}"
        if not path.startswith(fresh.removesuffix("list")):
            raise ErrorStatus(status, 0)
        return None

    (world := World(Encoder(length_s), fault, f"/{by}")).run(95)
    world.assert_whole()
    assert [path for _, path in world.requests].count(f"/{by}") == 4


@dated_or_not
def test_a_restarted_encoder_is_heard_again_without_an_outage(dated):
    restarted = Encoder(dated=dated, first_slot=611, renumber=-611)
    world = World(Encoder(dated=dated), lambda path, t: t > 21 and "list" in path and restarted.playlist(START_S + t))
    world.run(60)
    assert not any(isinstance(each, Reason) for each in world.heard)
    assert world.slots[world.slots.index(611) :] == list(range(611, world.slots[-1] + 1))
    world.assert_caught_up()


def test_an_encoder_that_returns_with_its_clock_set_back_is_heard():
    back, away = Encoder(dated=True, renumber=-500, date_error_s=-3600), failing(503, 20, 40)
    world = World(
        Encoder(dated=True), lambda path, t: away(path, t) or (t > 40 and "list" in path and back.playlist(START_S + t))
    )
    world.run(70)
    world.assert_caught_up()


@pytest.mark.parametrize("url", ["/main/list", "/master"])
def test_dead_playlists_are_not_heard_again(url):
    lists = {"/main/list": Encoder().playlist(START_S), "/backup/list": Encoder(renumber=-300).playlist(START_S)}
    (world := World(Encoder(), lambda path, t: lists.get(path), url)).run(200)
    segments = [path for _, path in world.requests if path[-1].isdigit()]
    assert len(segments) == len(set(segments))
    assert world.heard[-10:] == [Reason.STALLED] * 10


def test_a_playlist_that_froze_hours_ago_gives_nothing_until_it_grows():
    encoder = Encoder(dated=True, date_error_s=-3 * 3600)
    world = World(encoder, lambda path, t: t < 30 and "list" in path and encoder.playlist(START_S))
    world.run(50)
    assert world.heard[:2] == [Reason.STALLED] * 2
    assert world.slots[0] >= START_S / 2
    world.assert_caught_up()


faults = st.tuples(st.sampled_from([503, 404, 403, TimeoutError()]), st.floats(1, 90), st.floats(0, 30))


@settings(max_examples=60)
@given(
    st.lists(st.tuples(faults, st.sampled_from(["", "list", "/main", "1"])), max_size=4),
    st.builds(Encoder, st.sampled_from([1, 2, 6]), st.booleans(), st.integers(3, 20)),
    st.sampled_from(["/main/list", "/master"]),
)
def test_whatever_fails_nothing_is_repeated_and_no_loss_is_hidden(plan, encoder, url):
    parts = [failing(error, from_s, from_s + for_s, where) for (error, from_s, for_s), where in plan]
    (world := World(encoder, lambda path, t: any(part(path, t) for part in parts), url)).run(170)
    world.assert_caught_up()
    expected = None
    for item in world.heard:
        if isinstance(item, int):
            assert expected in (None, item)
            expected = item + 1
        else:
            expected = expected + item.duration_s / encoder.length_s if expected and isinstance(item, Lost) else None
