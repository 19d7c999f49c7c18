"""Chooses the stretches of audio that carry the wanted labels, as clips that suit a speech recogniser."""

from collections import deque
from collections.abc import Collection, Iterable
from dataclasses import replace
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from streamseg.api import ModelChoice, as_model, read_audio
from streamseg.audio.convert import Converter, push_long_array
from streamseg.audio.file import FILE_BLOCK_S
from streamseg.cutting.finder import Clip, ClipFinder, ClipRules
from streamseg.engine import Engine
from streamseg.errors import UsageError
from streamseg.grid import DELAY_HOPS, HOP_SAMPLES, SAMPLE_RATE, Audio, Block, Floats
from streamseg.model import Model
from streamseg.options import DEFAULT_MODEL, MIN_GAP_S, PAD_S, SILENCE_DBFS, Options
from streamseg.timeline.labels import WITH_SPEECH
from streamseg.timeline.stretches import Change, Event


class Selection:
    """Labels blocks and finds their clips, without keeping audio. `Selector`, `select` and `cut` all run on it."""

    def __init__(self, options: Options[Model], rules: ClipRules) -> None:
        rules.check(options.model.labels)
        self._rules = rules
        self._engine = Engine(options.model, silence_dbfs=options.silence_dbfs)
        self._stream = self._engine.open()
        self.finder = ClipFinder(rules, 0)
        """That of the audio since the last gap."""
        self.too_short = 0
        """How many clips were under the minimum length. It is complete after `finish`."""

    @property
    def position_samples(self) -> int:
        return self._stream.position_samples

    def push(self, block: Block) -> list[Clip]:
        if not block.sample_count:
            return []
        self._note(self._engine.push({self._stream: block})[self._stream])
        if not isinstance(block, Audio):
            return self._close()
        self.finder.hear(block.samples)
        return self.finder.advance(self.position_samples - DELAY_HOPS * HOP_SAMPLES)

    def finish(self) -> list[Clip]:
        self._note(self._engine.close(self._stream))
        return self._close()

    def _note(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Change):
                self.finder.change(event)

    def _close(self) -> list[Clip]:
        clips = self.finder.close()
        self.too_short += self.finder.too_short
        self.finder = ClipFinder(self._rules, self.position_samples)
        return clips


class Selector:
    """Takes pushed samples, and gives each clip with its samples as soon as it is final.

    The clips are those of `select`, however the input is cut. It holds only audio that may yet be in a clip, so
    `max_length_s` bounds its memory.
    """

    def __init__(
        self,
        labels: str | Collection[str] = WITH_SPEECH,
        *,
        pad_s: float = PAD_S,
        min_gap_s: float = MIN_GAP_S,
        max_length_s: float | None = None,
        min_length_s: float = 0.0,
        sample_rate: int = SAMPLE_RATE,
        model: ModelChoice = DEFAULT_MODEL,
        channel: int | None = None,
        silence_dbfs: float = SILENCE_DBFS,
    ) -> None:
        rules = ClipRules(_as_set(labels), pad_s, min_gap_s, max_length_s, min_length_s)
        self._selection = Selection(Options(as_model(model), channel, None, silence_dbfs), rules)
        self._sample_rate, self._converter = sample_rate, Converter(channel=channel)
        self._held: deque[tuple[int, Floats]] = deque()
        self._finished = False

    def push(self, samples: ArrayLike) -> list[Clip]:
        """Take `(samples,)` or `(samples, channels)`, and return the clips that became final."""
        return self._advance(push_long_array(self._converter, np.atleast_1d(samples), self._sample_rate, FILE_BLOCK_S))

    def finish(self) -> list[Clip]:
        """End the stream, and return the remaining clips."""
        clips = self._advance(self._converter.flush())
        self._finished = True
        return clips + [self._with_samples(clip) for clip in self._selection.finish()]

    def _advance(self, blocks: Iterable[Block]) -> list[Clip]:
        if self._finished:
            raise UsageError("this Selector has finished; make a new one for more audio")
        clips: list[Clip] = []
        for block in blocks:
            if isinstance(block, Audio):
                self._held.append((self._selection.position_samples, block.samples))
            clips += map(self._with_samples, self._selection.push(block))
            while self._held and self._held[0][0] + len(self._held[0][1]) <= self._selection.finder.needed_from:
                self._held.popleft()
        return clips

    def _with_samples(self, clip: Clip) -> Clip:
        parts = [part[max(0, clip.start_sample - at) : max(0, clip.end_sample - at)] for at, part in self._held]
        return replace(clip, samples=np.concatenate(parts))


def select(
    audio: str | PathLike[str] | ArrayLike,
    labels: str | Collection[str] = WITH_SPEECH,
    *,
    pad_s: float = PAD_S,
    min_gap_s: float = MIN_GAP_S,
    max_length_s: float | None = None,
    min_length_s: float = 0.0,
    sample_rate: int | None = None,
    model: ModelChoice = DEFAULT_MODEL,
    channel: int | None = None,
    track: int | None = None,
    silence_dbfs: float = SILENCE_DBFS,
) -> list[Clip]:
    """The clips of a file, or of an array with its `sample_rate`, that `streamseg cut` would write, as times alone.

    Spans with one of `labels` are widened by `pad_s` and joined where less than `min_gap_s` is left between them. Edges
    in speech move to a pause, and clips are split at pauses until none exceeds `max_length_s`. Those under
    `min_length_s` are left out. Clips never overlap, and never reach into damaged audio.
    """
    options = Options(as_model(model), channel, track, silence_dbfs)
    selection = Selection(options, ClipRules(_as_set(labels), pad_s, min_gap_s, max_length_s, min_length_s))
    clips = [clip for block in read_audio(audio, options, sample_rate) for clip in selection.push(block)]
    return clips + selection.finish()


def _as_set(labels: str | Collection[str]) -> frozenset[str]:
    return frozenset({labels} if isinstance(labels, str) else labels)
