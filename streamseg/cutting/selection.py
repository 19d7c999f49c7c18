"""Chooses the stretches of a recording that carry the wanted labels, as clips that suit a speech recogniser."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike

from streamseg.api import ModelChoice, as_model, label_blocks, read_audio
from streamseg.errors import UsageError
from streamseg.grid import HOP_SAMPLES, SAMPLE_RATE, Audio, Block, Floats, Ints, to_power
from streamseg.options import DEFAULT_MODEL, SILENCE_DBFS, Options
from streamseg.timeline.labels import WITH_SPEECH
from streamseg.timeline.stretches import Gap, Span, Stretch

SHORTEST_MAX_LENGTH_S = 1.0
LONGEST_S = 1e9
CELL_SAMPLES = HOP_SAMPLES // 2
PAUSE_DEPTH = to_power(-30)
"""This far below the speech around it, a pause is as good as any deeper one."""

_PAUSE_SHAPE = np.array([1, 2, 3, 2, 1]) / 9


@dataclass(frozen=True, slots=True)
class Clip(Stretch):
    labels: tuple[str, ...]
    """Those of the wanted labels that occur in it."""


def select(
    audio: str | PathLike[str] | ArrayLike,
    labels: str | Collection[str] = WITH_SPEECH,
    *,
    pad_s: float = 0.2,
    min_gap_s: float = 0.5,
    max_length_s: float | None = None,
    sample_rate: int | None = None,
    model: ModelChoice = DEFAULT_MODEL,
    channel: int | None = None,
    track: int | None = None,
    silence_dbfs: float = SILENCE_DBFS,
) -> list[Clip]:
    """The clips of a file, or of an array with its `sample_rate`, that `streamseg cut` would write.

    Spans with one of `labels` are widened by `pad_s`, joined where less than `min_gap_s` is left between them, and
    split at pauses until none exceeds `max_length_s`. Clips never overlap, and never reach into damaged audio.
    """
    options = Options(as_model(model), channel, track, silence_dbfs)
    wanted = {labels} if isinstance(labels, str) else set(labels)
    known = options.model.labels
    if unknown := sorted(wanted.difference(known)):
        raise UsageError(f"the model has no label {unknown[0]}; it has {', '.join(known)}")
    if not (0 <= pad_s < LONGEST_S and 0 <= min_gap_s < LONGEST_S):
        raise UsageError("the padding and the minimum gap must be a number of seconds, 0 or more")
    if max_length_s is not None and not SHORTEST_MAX_LENGTH_S <= max_length_s < LONGEST_S:
        raise UsageError(f"the maximum length must be a number of seconds, {SHORTEST_MAX_LENGTH_S:g} or more")
    blocks = read_audio(audio, options, sample_rate)
    levels = Levels()
    stretches = list(label_blocks(levels.watch(blocks), options))
    return choose(stretches, levels, wanted, pad_s=pad_s, min_gap_s=min_gap_s, max_length_s=max_length_s)


class Levels:
    """The power of a recording every 50 ms, in which to look for pauses."""

    def __init__(self) -> None:
        self.centres: Ints = np.zeros(0, np.intp)
        self.power: Floats = np.zeros(0, np.float32)

    def watch(self, blocks: Iterable[Block]) -> Iterator[Block]:
        centres, power, position = [self.centres], [self.power], 0
        for block in blocks:
            if isinstance(block, Audio):
                cells = block.samples[: len(block.samples) // CELL_SAMPLES * CELL_SAMPLES].reshape(-1, CELL_SAMPLES)
                centres.append(position + CELL_SAMPLES // 2 + CELL_SAMPLES * np.arange(len(cells)))
                power.append(np.vecdot(cells, cells))
            position += block.sample_count
            yield block
        self.centres, self.power = np.concatenate(centres), np.concatenate(power)

    def pause(self, first_sample: int, last_sample: int) -> int:
        """The middle of the last pause that is about as quiet as the quietest, so that clips stay long."""
        first, last = self.centres.searchsorted((first_sample, last_sample)).tolist()
        reach = len(_PAUSE_SHAPE) // 2
        power = np.convolve(self.power[first - reach : last + reach], _PAUSE_SHAPE, "valid")
        quiet = power <= max(2 * power.min(), PAUSE_DEPTH * power.mean())
        end = int(quiet.nonzero()[0][-1])
        start = int((~quiet[:end]).nonzero()[0].max(initial=-1)) + 1
        return int(self.centres[first + (start + end) // 2])


def choose(
    stretches: Sequence[Span | Gap],
    levels: Levels,
    labels: Collection[str],
    *,
    pad_s: float,
    min_gap_s: float,
    max_length_s: float | None,
) -> list[Clip]:
    pad, min_gap = round(pad_s * SAMPLE_RATE), round(min_gap_s * SAMPLE_RATE)
    clips = []
    for _, run in groupby(stretches, type):
        unbroken = [span for span in run if isinstance(span, Span)]
        groups: list[list[Span]] = []
        for span in (span for span in unbroken if span.label in labels):
            if not groups or span.start_sample - groups[-1][-1].end_sample - 2 * pad >= max(min_gap, 1):
                groups.append([])
            groups[-1].append(span)
        for spans in groups:
            start = max(spans[0].start_sample - pad, unbroken[0].start_sample)
            end = min(spans[-1].end_sample + pad, unbroken[-1].end_sample)
            for first, last in pairwise(_split(start, end, levels, max_length_s)):
                inside = (span.label for span in spans if span.start_sample < last and span.end_sample > first)
                if found := tuple(dict.fromkeys(inside)):  # A split may leave a piece that is all padding.
                    clips.append(Clip(first, last, found))
    return clips


def _split(start: int, end: int, levels: Levels, max_length_s: float | None) -> list[int]:
    edges = [start]
    if max_length_s is not None:
        longest = int(max_length_s * SAMPLE_RATE)
        shortest = min(SAMPLE_RATE, longest // 4)
        while end - edges[-1] > longest:
            edges.append(levels.pause(edges[-1] + shortest, min(edges[-1] + longest, end - shortest)))
    return [*edges, end]
