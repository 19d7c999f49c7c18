"""Turns labels into clips as they arrive: pads, joins, moves each edge to a pause, and splits what is too long.

Each decision looks at a bounded range of the audio and waits until all of that is known. So any way of cutting the
input gives the same clips. Positions are samples at 16 kHz.
"""

from collections import deque
from dataclasses import dataclass, field
from typing import ClassVar

from streamseg.cutting.pauses import MARGIN_SAMPLES, Pauses
from streamseg.errors import UsageError
from streamseg.grid import SAMPLE_RATE, Floats, to_power
from streamseg.options import MIN_GAP_S, PAD_S
from streamseg.timeline.labels import WITH_SPEECH
from streamseg.timeline.stretches import Change, Stretch

SHORTEST_MAX_LENGTH_S = 1.0
LONGEST_S = 1e9
SENTENCE_REACH, SENTENCE_DEPTH = 3 * SAMPLE_RATE, to_power(-8)
"""Where speech goes on under a label that is not wanted: how far the edge may move either way, and how deep a pause
must be. Over a background, pauses are shallow."""
WORD_REACH, WORD_DEPTH = SAMPLE_RATE // 2, to_power(-15)
"""The same where the speech ends. It tries outwards first, and inwards gives up only padding: no word is lost."""
SPLIT_REACH = 30 * SAMPLE_RATE
"""A split is sought this far back from the maximum length."""
_OPEN = 1 << 62


@dataclass(frozen=True, slots=True)
class Clip(Stretch):
    labels: tuple[str, ...]
    """Those of the wanted labels that occur in it."""
    samples: Floats | None = field(default=None, compare=False, repr=False)
    """From a `Selector`: its audio, as mono floats at `sample_rate`."""
    sample_rate: ClassVar[int] = SAMPLE_RATE


@dataclass(frozen=True)
class ClipRules:
    labels: frozenset[str] = WITH_SPEECH
    pad_s: float = PAD_S
    min_gap_s: float = MIN_GAP_S
    max_length_s: float | None = None
    min_length_s: float = 0.0

    def check(self, known_labels: tuple[str, ...]) -> None:
        if unknown := sorted(self.labels.difference(known_labels)):
            raise UsageError(f"the model has no label {unknown[0]}; it has {', '.join(known_labels)}")
        if not (0 <= self.pad_s < LONGEST_S and 0 <= self.min_gap_s < LONGEST_S):
            raise UsageError("the padding and the minimum gap must be a number of seconds, 0 or more")
        if self.max_length_s is not None and not SHORTEST_MAX_LENGTH_S <= self.max_length_s < LONGEST_S:
            raise UsageError(f"the maximum length must be a number of seconds, {SHORTEST_MAX_LENGTH_S:g} or more")
        if not 0 <= self.min_length_s <= (self.max_length_s or LONGEST_S):
            raise UsageError("the minimum length must be a number of seconds, from 0 to the maximum length")


@dataclass(slots=True)
class _Wanted:
    """A span with a wanted label, or several in a row. Each edge has the labels inside and outside it."""

    start: int
    labels_at_start: tuple[str, str | None]
    end: int = _OPEN
    labels_at_end: tuple[str, str | None] = ("", None)


class ClipFinder:
    """Finds the clips of one unbroken stretch of audio, which begins at `origin`."""

    def __init__(self, rules: ClipRules, origin: int) -> None:
        self._labels = rules.labels
        self._pad, self._min_gap = round(rules.pad_s * SAMPLE_RATE), round(rules.min_gap_s * SAMPLE_RATE)
        self._longest = _OPEN if rules.max_length_s is None else int(rules.max_length_s * SAMPLE_RATE)
        self._min_length = int(rules.min_length_s * SAMPLE_RATE)
        self._least_part = max(min(SAMPLE_RATE, self._longest // 4), self._min_length)
        self._pauses = Pauses(origin)
        self._changes: deque[Change] = deque()
        self._wanted: deque[_Wanted] = deque()
        self._heard = self._labelled = self._earliest = origin
        self._closed = False
        self._start: int | None = None
        """Of the clip that is open."""
        self.too_short = 0
        """How many clips were left out for being under the minimum length."""

    def hear(self, samples: Floats) -> None:
        self._pauses.add(samples)
        self._heard += len(samples)

    def change(self, change: Change) -> None:
        before = self._changes[-1].label if self._changes else None
        if change.label in self._labels and before not in self._labels:
            self._wanted.append(_Wanted(change.start_sample, (change.label, before)))
        elif before in self._labels and change.label not in self._labels:
            self._wanted[-1].end, self._wanted[-1].labels_at_end = change.start_sample, (before, change.label)
        self._changes.append(change)

    def advance(self, labelled: int) -> list[Clip]:
        """The clips that are final, now that all changes before `labelled` are known."""
        self._labelled = max(self._labelled, labelled)
        clips = []
        while self._wanted and self._open_clip():
            assert self._start is not None
            while self._surely_inside - self._start >= self._longest + self._least_part:
                clips += self._split(_OPEN)
            if (end := self._end_edge(wanted := self._wanted[0])) is None:
                break
            joining = max(end, wanted.end + self._pad) + max(self._min_gap, 1) + self._pad
            if len(self._wanted) == 1 and self._labelled < joining and not self._closed:
                break
            self._wanted.popleft()
            if not self._wanted or self._wanted[0].start >= joining:
                while end - self._start > self._longest:
                    clips += self._split(end)
                clips += self._emit(end)
                self._start, self._earliest = None, end + self._min_gap
        self._forget()
        return clips

    def close(self) -> list[Clip]:
        """The rest, at a gap or at the end."""
        self._closed = True
        if self._wanted:
            self._wanted[-1].end = min(self._wanted[-1].end, self._heard)
        return self.advance(self._heard)

    @property
    def growing(self) -> Clip | None:
        """As much of the next clip as is certain, so that a long one can be written while it grows."""
        if self._start is None:
            return None
        end = min(self._surely_inside, self._start + self._longest - self._least_part - SPLIT_REACH)
        return self._clip(self._start, end) if end - self._start > self._min_length else None

    @property
    def needed_from(self) -> int:
        """No clip that is still to come begins before this."""
        if self._start is not None:
            return self._start
        return (self._wanted[0].start if self._wanted else self._labelled) - self._pad - SENTENCE_REACH

    @property
    def _surely_inside(self) -> int:
        """The open clip, if it is not split, ends no sooner."""
        return max(self._wanted[0].start, min(self._wanted[0].end, self._labelled) - SENTENCE_REACH)

    def _open_clip(self) -> bool:
        wanted = self._wanted[0]
        if self._start is None and (wanted.end != _OPEN or self._labelled >= wanted.start + 3 * SENTENCE_REACH):
            padded = max(self._earliest, wanted.start - self._pad)
            self._start = self._to_pause(padded, wanted, at_end=False)
        return self._start is not None

    def _end_edge(self, wanted: _Wanted) -> int | None:
        padded = wanted.end + self._pad
        reach = SENTENCE_REACH if wanted.labels_at_end[1] in WITH_SPEECH else WORD_REACH
        if not self._closed and self._heard < padded + reach + MARGIN_SAMPLES:
            return None
        return self._to_pause(min(padded, self._heard), wanted, at_end=True)

    def _to_pause(self, padded: int, wanted: _Wanted, *, at_end: bool) -> int:
        """Where an edge goes. It stays if there is no pause to go to, as in music."""
        inside, outside = wanted.labels_at_end if at_end else wanted.labels_at_start
        if inside not in WITH_SPEECH or outside is None:
            return padded
        edge, outwards = (wanted.end, 1) if at_end else (wanted.start, -1)
        length = wanted.end - wanted.start
        speech = sorted((edge, edge - outwards * min(length, SENTENCE_REACH)))
        # Offsets from the padded edge, outwards.
        if outside in WITH_SPEECH:
            inwards = min(SENTENCE_REACH, abs(padded - edge) + length // 3)
            ranges, depth = [(-inwards, SENTENCE_REACH)], SENTENCE_DEPTH
        else:
            ranges, depth = [(0, WORD_REACH), (-min(WORD_REACH, abs(padded - edge)), 0)], WORD_DEPTH
        for offsets in ranges:
            first, last = sorted(min(max(padded + outwards * each, self._earliest), self._heard) for each in offsets)
            if (pause := self._pauses.nearest(padded, first, last, (speech[0], speech[1]), depth)) is not None:
                return pause
        return padded

    def _split(self, end: int) -> list[Clip]:
        """Cut the first part off the open clip, and leave enough for another if that can be."""
        assert self._start is not None
        first, last = self._start + self._least_part, self._start + self._longest
        if end - self._least_part >= first:
            last = min(last, end - self._least_part)
        return self._emit(self._pauses.deepest(max(first, last - SPLIT_REACH), last))

    def _emit(self, end: int) -> list[Clip]:
        assert self._start is not None
        clip, self._start = self._clip(self._start, end), end
        if clip and clip.end_sample - clip.start_sample < self._min_length:
            self.too_short += 1
            return []
        return [clip] if clip else []

    def _clip(self, start: int, end: int) -> Clip | None:
        """None if it is all padding, as a split can leave it."""
        labels: dict[str, None] = {}
        for change in self._changes:
            if change.start_sample >= end:
                break
            if change.start_sample <= start:
                labels.clear()
            if change.label in self._labels:
                labels[change.label] = None
        return Clip(start, end, tuple(labels)) if labels and start < end else None

    def _forget(self) -> None:
        while len(self._changes) > 1 and self._changes[1].start_sample <= self.needed_from:
            self._changes.popleft()
        growing = self.growing
        self._pauses.forget((growing.end_sample if growing else self.needed_from) - SENTENCE_REACH)
