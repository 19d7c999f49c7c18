"""Decides what to ask an HLS server for, and when. It keeps trying for as long as the source does not count as stalled.

- A playlist is loaded again after a target duration, or after half of one if it brought nothing (RFC 8216, 6.3.4).
- A segment is asked for until it comes, until it is no longer listed, or until time is short and a later one waits.
- A refusal renews the tokens from the first URL. Trouble that lasts does so too, and moves on to a backup variant.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from streamseg.live.events import Outage, Reason
from streamseg.live.feed import Feed
from streamseg.live.inputs.causes import explain
from streamseg.live.inputs.hls.playlists import Media, Segment
from streamseg.live.inputs.hls.server import REQUEST_ERRORS, Server
from streamseg.live.inputs.http import ErrorStatus

BACKLOG_S = 12.0
"""How much of what is already listed is read on joining; at least one segment."""
MAX_BEHIND_S = 60.0
"""A reader that is further behind than this, and than two stalls, joins again at the end."""
FROZEN_S = 120.0
"""A playlist whose dates end this long ago must grow before we believe that it is live."""
PATIENCE = 0.25
"""As a share of the time to a stall: the wait for an answer, the wait before a backup, and the time kept in hand."""
MIN_RELOAD_S = 0.25
SEGMENT_RETRIES_S = (0.25, 0.5, 1.0)
"""Servers list a segment a moment before they have it. The last pause is repeated."""
_EXPIRED = (401, 403, 410)
_HOPELESS = (Reason.TLS_ERROR, Reason.BAD_PLAYLIST, Reason.UNREADABLE)

T = TypeVar("T")


class Fetched(NamedTuple):
    segment: Segment
    header: bytes
    data: bytes
    variant: int
    track: int | None


class Lost(NamedTuple):
    duration_s: float
    reason: Reason


class Rejoined:
    """What follows does not carry on from what came before, and nobody knows how much lies between."""


class Follower:
    """Gives the segments of one stream in order, with what was lost between them."""

    def __init__(self, feed: Feed, server: Server, media: Media) -> None:
        self._feed, self._server, self._position = feed, server, feed.hls_position
        self._patience_s = PATIENCE * feed.stall_s
        self._playlists, self._segments = _Requests(feed), _Requests(feed)
        self._media, self._variant, self._track = media, server.chosen, server.track
        self._queue: deque[Segment] = deque()
        """The unread segments of `_media`."""
        self._is_recording = media.ended
        self._renew = self._rejoined = False
        self._read_at: float | None = None
        self._last_trouble = Reason.STALLED
        """Why the segments that leave the playlist unread were missed."""
        self._grew_at = self._switched_at = now = time.monotonic()
        self._reload_at = now + _reload_s(media)
        self._position.same_numbers = False
        self._take(media)

    def __iter__(self) -> Iterator[Fetched | Lost | Rejoined]:
        """Ends with the playlist. At a stall it raises the failure that led to it."""
        while self._queue or not self._media.ended:
            self._fail_over_if_due()
            may_reload, now = self._renew or not self._media.ended, time.monotonic()
            if may_reload and now >= self._reload_at:
                self._reload()
            elif self._queue and now >= self._segments.retry_at:
                yield from self._read(self._queue[0])
            else:
                wake_at = [self._reload_at] * may_reload + [self._segments.retry_at] * bool(self._queue)
                self._feed.sleep(min(min(wake_at) - now, self._time_left()))

    def _time_left(self) -> float:
        try:
            return self._feed.time_left()
        except Outage as stall:
            raise self._playlists.failure or self._segments.failure or stall from None

    def _fail_over_if_due(self) -> None:
        troubles = [requests.failing_since for requests in (self._playlists, self._segments) if requests.failure]
        if not self._queue:
            troubles.append(self._grew_at + self._media.target_s)
        if troubles and (now := time.monotonic()) > max(min(troubles), self._switched_at) + self._patience_s:
            self._renew, self._switched_at = True, now
            if len(self._server.variants) > 1:
                self._server.chosen, self._reload_at = self._server.chosen + 1, now

    def _reload(self) -> None:
        def load(idle_s: float) -> Media:
            if self._renew:
                return self._server.find(idle_s, renew=True)
            return self._server.reload(self._media.url, idle_s)

        began, before = time.monotonic(), self._media
        media = self._attempt(self._playlists, load)
        self._reload_at = began + max(before.target_s / 2, MIN_RELOAD_S)
        if media is None:
            self._renew |= self._playlists.status in (*_EXPIRED, 404)
            return
        if self._renew and (self._server.chosen != self._variant or media.url != before.url):
            self._position.same_numbers = False
            self._queue.clear()
        self._variant, self._track, self._renew = self._server.chosen, self._server.track, False
        if _extent(media) != _extent(before):
            self._reload_at = began + _reload_s(media)
        self._take(media)

    def _take(self, media: Media) -> None:
        """Queue what the playlist has for us. A stale copy does not take back what a fresher one has listed."""
        unread = self._position.unread(media, self._variant) if media.segments else []
        if self._is_recording:
            unread = media.segments if unread is None else unread
        elif unread is None or (unread and self._is_out_of_reach(unread)):
            unread = self._join(media)
        if unread and not (self._queue and unread[-1].number == self._queue[-1].number):
            self._grew_at = time.monotonic()
        if unread or not self._queue:
            self._media, self._queue = media, deque(unread)

    def _is_out_of_reach(self, unread: list[Segment]) -> bool:
        lost_s = self._position.time_before(unread[0])
        if self._read_at is not None and lost_s > time.monotonic() - self._read_at + self._feed.stall_s:
            return True  # So much cannot have passed: the numbers or the dates have leapt.
        return lost_s + sum(each.duration_s for each in unread) > max(MAX_BEHIND_S, 2 * self._feed.stall_s)

    def _join(self, media: Media) -> list[Segment]:
        self._rejoined, newest = self._read_at is not None, media.segments[-1]
        self._queue.clear()
        if newest.date is not None and newest.date + self._feed.stall_s < time.time() - FROZEN_S:
            self._position.pass_over(newest, self._variant)
            return []
        backlog_s = BACKLOG_S if self._read_at is None else min(BACKLOG_S, time.monotonic() - self._read_at)
        backlog = media.segments[-max(1, int(backlog_s / max(media.target_s, 1))) :]
        self._position.go_to(backlog[0])
        return backlog

    def _read(self, segment: Segment) -> Iterator[Fetched | Lost | Rejoined]:
        result = None
        if segment.is_gap:
            self._feed.data_at, reason = time.monotonic(), Reason.NO_AUDIO
        elif not (result := self._attempt(self._segments, lambda s: self._server.segment(self._media.url, segment, s))):
            assert self._segments.failure
            self._renew |= self._segments.status in _EXPIRED
            reason = self._segments.failure.reason
            if reason in _HOPELESS and self._read_at is None and len(self._server.variants) == 1:
                raise self._segments.failure
            if len(self._queue) == 1 or self._playlists.failure or self._time_left() > self._patience_s:
                return
            self._segments.retry_at = 0.0
        lost_s = self._position.time_before(segment)
        self._position.pass_over(self._queue.popleft(), self._variant)
        if self._rejoined and result:
            self._rejoined = False
            yield Rejoined()
        elif not self._rejoined and (self._read_at is not None or self._is_recording):
            if lost_s > segment.duration_s / 4:
                yield Lost(lost_s, self._last_trouble)
            if not result:
                yield Lost(segment.duration_s, reason)
        if result:
            self._read_at, self._last_trouble = time.monotonic(), Reason.STALLED
            yield Fetched(segment, *result, self._variant, self._track)

    def _attempt(self, requests: "_Requests", call: Callable[[float], T]) -> T | None:
        try:
            return requests.make(call, self._time_left())
        except REQUEST_ERRORS as error:
            self._time_left()
            self._last_trouble = requests.note(error).reason
            return None


class _Requests:
    """How the requests of one kind are faring."""

    def __init__(self, feed: Feed) -> None:
        self._least_idle_s = self._idle_s = PATIENCE * feed.stall_s
        self._began, self._failures = 0.0, 0
        self.failure: Outage | None = None
        self.failing_since = self.retry_at = 0.0

    @property
    def status(self) -> int | None:
        return self.failure.status if isinstance(self.failure, ErrorStatus) else None

    def make(self, call: Callable[[float], T], time_left_s: float) -> T:
        """`call` is told how long a silence to put up with: longer for a slow server, but never all that is left."""
        self._began = time.monotonic()
        result = call(min(self._idle_s, time_left_s / 2))
        self._idle_s = max(self._least_idle_s, 2 * (time.monotonic() - self._began))
        self.failure, self._failures = None, 0
        return result

    def note(self, error: Exception) -> Outage:
        if not self.failure:
            self.failing_since = self._began
        if isinstance(error, TimeoutError):
            self._idle_s *= 2
        self.retry_at = time.monotonic() + SEGMENT_RETRIES_S[min(self._failures, len(SEGMENT_RETRIES_S) - 1)]
        self.failure, self._failures = explain(error), self._failures + 1
        return self.failure


def _extent(media: Media) -> list[int]:
    return [each.number for each in media.segments[:1] + media.segments[-1:]]


def _reload_s(media: Media) -> float:
    """A target duration, unless the playlist is too short to last so long: then its last segment's, as in 8216bis."""
    lengths_s = [each.duration_s for each in media.segments] or [media.target_s]
    return max(min(media.target_s, sum(lengths_s) / 2), lengths_s[-1], MIN_RELOAD_S)
