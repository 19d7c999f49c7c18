"""Runs the checks that need a source's samples. They get 2 s at a time, since a call costs more than its arithmetic."""

import math
from collections.abc import Mapping

import numpy as np

from streamseg.daemon.alarms.clipping import find_clipping
from streamseg.daemon.alarms.rules import Alarms, Rule
from streamseg.daemon.alarms.stuck import StuckDetector
from streamseg.grid import HOP_SAMPLES, HOPS_PER_S, SAMPLE_RATE, Audio

BATCH_HOPS = 2 * HOPS_PER_S


class WaveformChecks:
    """Feeds the conditions `stuck` and `clipping`. A check that no rule needs costs nothing."""

    def __init__(self, rules: Mapping[str, Rule]) -> None:
        self._stuck_s = min((rule.trip_s.get("stuck", math.inf) for rule in rules.values()), default=math.inf)
        self._stuck = StuckDetector(self._stuck_s) if self._stuck_s < math.inf else None
        self._finds_clipping = any("clipping" in rule.trip_s for rule in rules.values())
        self._blocks: list[Audio] = []
        self._sample_count = 0
        self._end_utc = 0.0

    def add(self, alarms: Alarms, block: Audio, end_utc: float) -> None:
        if self._stuck or self._finds_clipping:
            self._blocks.append(block)
            self._sample_count += len(block.samples)
            self._end_utc = end_utc
            if self._sample_count >= BATCH_HOPS * HOP_SAMPLES:
                self._check(alarms)

    def flush(self, alarms: Alarms) -> None:
        """Judge what is left, because a gap or the end follows."""
        self._check(alarms)
        if self._stuck:
            self._tell_stuck(alarms, self._stuck.flush(), self._stuck.period_s, self._end_utc)
            self._stuck = StuckDetector(self._stuck_s)

    def _check(self, alarms: Alarms) -> None:
        blocks, count, self._blocks, self._sample_count = self._blocks, self._sample_count, [], 0
        if not (hops := count // HOP_SAMPLES):
            return
        samples = np.concatenate([block.samples for block in blocks])
        power = np.concatenate([block.power for block in blocks])
        batches = max(1, hops // BATCH_HOPS)
        for batch in range(batches):
            first, last = hops * batch // batches, hops * (batch + 1) // batches
            part = samples[first * HOP_SAMPLES : last * HOP_SAMPLES]
            end_utc = self._end_utc - (count - last * HOP_SAMPLES) / SAMPLE_RATE
            if self._finds_clipping:
                alarms.add_hops("clipping", find_clipping(part), end_utc, "the audio is clipped")
            if self._stuck and (repeats := self._stuck.push(part, power[first:last])):
                self._tell_stuck(alarms, repeats, self._stuck.period_s, end_utc)

    @staticmethod
    def _tell_stuck(alarms: Alarms, repeats: list[bool | None], period_s: float, end_utc: float) -> None:
        period = f"{period_s:.3g} s" if period_s > 0.1 else "0.1 s or less"  # There it cannot be told from a pitch.
        alarms.add_hops("stuck", repeats, end_utc, f"the audio repeats itself every {period}")
