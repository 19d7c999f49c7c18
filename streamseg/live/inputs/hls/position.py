"""Where to go on in an HLS playlist that may be a stale copy, a restarted encoder's or a backup's. No I/O."""

from dataclasses import dataclass, field

from streamseg.live.inputs.hls.playlists import Media, Segment

LAGGING_SEGMENTS = 3
"""A playlist that is this far behind what we have read is only late."""


@dataclass
class Position:
    """How far a stream has been read. It outlives a connection, so that nothing is heard twice."""

    number: int | None = None
    date: float | None = None
    """The number and the date of the segment that is wanted next."""
    same_numbers: bool = False
    """Whether `number` is known to count the segments of the playlist now in use."""
    _variant: int = 0
    """The one that the last segment came from."""
    _newest: dict[int, int] = field(default_factory=dict)
    """The last number that each variant has listed."""
    _rises_behind: int = 0

    def pass_over(self, segment: Segment, variant: int) -> None:
        self.number, self.same_numbers, self._variant = segment.number + 1, True, variant
        self.date = None if segment.date is None else segment.date + segment.duration_s

    def go_to(self, segment: Segment) -> None:
        self.number, self.date, self.same_numbers, self._rises_behind = segment.number, segment.date, True, 0

    def unread(self, media: Media, variant: int) -> list[Segment] | None:
        """The listed segments from here on. None if they do not carry on from what has been read."""
        newest, before = media.segments[-1], self._newest.get(variant)
        self._newest[variant] = newest.number
        if self.number is None:
            return None
        behind, has_risen = self.number - 1 - newest.number, before is not None and newest.number > before
        if self.date is not None and newest.date is not None:
            if not self.same_numbers or (behind > 0 and newest.date >= self.date):
                self.same_numbers = False
                if self.date - newest.date > (LAGGING_SEGMENTS + 1) * media.target_s and has_risen:
                    return None  # It is alive, by a clock that is behind.
                return [each for each in media.segments if (each.date or 0) + each.duration_s / 2 > self.date]
        elif not self.same_numbers and variant != self._variant and newest.number == before and not media.ended:
            return []  # Two dead playlists with different numbers would otherwise be heard in turn.
        elif behind > LAGGING_SEGMENTS:
            # A cache's old copy and a dead encoder's playlist stand still. A restarted encoder's keeps rising.
            if newest.number != before:
                self._rises_behind = self._rises_behind + 1 if has_risen else 0
            if self._rises_behind >= 2 or (not self.same_numbers and newest.number != before):
                return None
        if behind <= 0:
            self._rises_behind = 0
        return [each for each in media.segments if each.number >= self.number]

    def time_before(self, segment: Segment) -> float:
        """The length of what lies between here and one of the unread segments."""
        if self.number is None or (self.same_numbers and segment.number == self.number):
            return 0.0
        if self.date is not None and segment.date is not None:
            return max(0.0, segment.date - self.date)
        return max(0, segment.number - self.number) * segment.duration_s
