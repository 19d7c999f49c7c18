"""The loop body of `listen` and `serve`: drain every source, step one engine per model, return finished records.

Call it from one thread. No method waits for a source.
"""

import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from streamseg.engine import Engine, Stream
from streamseg.grid import HOP_SAMPLES, SAMPLE_RATE, Audio, Block
from streamseg.live.clock import MAX_SPAN_S, Clock, Placed
from streamseg.live.events import Down, Ended, Reason, Title
from streamseg.live.spec import SourceSpec
from streamseg.live.stamps import Stamper
from streamseg.live.workers import Member, Pool
from streamseg.model import Model
from streamseg.options import Options
from streamseg.timeline.records import Record, TitleRecord
from streamseg.timeline.stretches import Event
from streamseg.timeline.writer import RunWriter

STEP_S = 0.06
"""How often to call `Monitor.step`."""
MAX_RESUME_AHEAD_S = 5.0
"""An earlier run that ended further in the future than this ran on another clock, and is not continued."""


@dataclass(frozen=True, slots=True)
class Update:
    """What one step brought for one source, and how the source stands after it."""

    records: list[Record]
    blocks: list[Block]
    """The audio and the missing time that were consumed. Labels follow 2 s behind them."""
    label: str | None
    up: bool
    reason: str | None
    """Why the source is not up: the reason of its gap."""
    detail: str | None
    """The same for people, without secrets. None until the first attempt has failed."""
    title: str | None
    lag_s: float
    """How long the newest audio took from its reader through the engine."""
    position_s: float
    """The time consumed since the run began."""
    position_utc: float | None
    reported_utc: float | None
    """Where the spans and gaps so far end. Both are None until the `start` record."""
    ended: bool
    """The records close with `end`, and the source has been removed."""


class Monitor:
    def __init__(self) -> None:
        self._pool = Pool()
        self._runs: dict[str, _Run] = {}

    def add(self, spec: SourceSpec, options: Options[Model], resume_from_utc: float | None = None) -> None:
        """Start a run. With `resume_from_utc` it begins then, with a `not_running` gap up to the first audio."""
        if spec.name in self._runs:
            raise ValueError(f"{spec.name} is already monitored")
        key = options.model.hash or str(id(options.model)), options.silence_dbfs
        engine = next((run.engine for run in self._runs.values() if run.engine_key == key), None)
        engine = engine or Engine(options.model, silence_dbfs=options.silence_dbfs)
        self._runs[spec.name] = _Run(self._pool.add(spec), engine, key, resume_from_utc)

    def step(self) -> dict[str, Update]:
        """An update for every source, by name."""
        self._pool.collect()
        offset_s = _utc_offset_s()
        _label({run: run.take(offset_s) for run in self._runs.values()})
        return {name: self.remove(name) if run.over else run.update() for name, run in list(self._runs.items())}

    def remove(self, name: str) -> Update:
        """End a run. The update holds its open span or gap, and `end`."""
        run = self._runs.pop(name)
        self._pool.remove(run.member)
        _label({run: run.take(_utc_offset_s()) + run.clock.finish(time.monotonic())})
        run.end()
        return run.update()

    def close(self) -> dict[str, Update]:
        """End every run, and the worker processes."""
        self._pool.collect()
        self._pool.close()
        return {name: self.remove(name) for name in list(self._runs)}


def _utc_offset_s() -> float:
    """UTC less monotonic time. A pause between the two readings would look like a step of the clock."""
    while True:
        before, utc_s, after = time.monotonic(), time.time(), time.monotonic()
        if after - before < 0.001:
            return utc_s - before


def _label(placed: dict["_Run", list[Placed]]) -> None:
    """Push all runs' first blocks together, then their second ones, and so on. Most have just one."""
    queues = [[(run, block) for block in run.accept(items)] for run, items in placed.items() if items]
    for turn in zip_longest(*queues):
        batches: dict[Engine, dict[Stream, Block]] = defaultdict(dict)
        for run, block in filter(None, turn):
            batches[run.engine][run.stream] = block
        events = {stream: found for engine, batch in batches.items() for stream, found in engine.push(batch).items()}
        for run, _ in filter(None, turn):
            run.write(events[run.stream])


class _Run:
    def __init__(
        self, member: Member, engine: Engine, engine_key: tuple[str, float], resume_from_utc: float | None
    ) -> None:
        self.member, self.engine, self.engine_key = member, engine, engine_key
        self.stream = engine.open(max_span_s=MAX_SPAN_S)
        offset_s, spec = _utc_offset_s(), member.spec
        resume_at = None if resume_from_utc is None else resume_from_utc + spec.delay_s - offset_s
        if resume_at is not None and resume_at > time.monotonic() + MAX_RESUME_AHEAD_S:
            resume_at = None
        self.clock = Clock(offset_s, resume_at)
        self.over = False
        self._name, self._stamper = spec.name, Stamper(self.clock, spec.delay_s)
        self._records: list[Record] = []
        self._blocks: list[Block] = []
        self._title: str | None = None
        self._writer: RunWriter | None = None
        self._ended = False
        self._lag_s = 0.0

    def take(self, utc_offset_s: float) -> list[Placed]:
        news, self.member.news = self.member.news, []
        self.over |= any(isinstance(item, Ended) for item in news)
        return self.clock.advance(news, self.member.as_of, utc_offset_s)

    def accept(self, items: Iterable[Placed]) -> list[Block]:
        """Write the titles, and return the blocks with adjacent audio joined."""
        groups: list[list[Block]] = []
        position, joinable = self.stream.position_samples, False
        for item in items:
            if isinstance(item, Title):
                self._write_title(item.text, position)
                continue
            if not (joinable and isinstance(item, Audio)):
                groups.append([])
            groups[-1].append(item)
            position += item.sample_count
            joinable = isinstance(item, Audio) and len(item.samples) % HOP_SAMPLES == 0
        blocks = [group[0] if len(group) == 1 else _joined(group) for group in groups]
        self._blocks += blocks
        return blocks

    def write(self, events: Iterable[Event]) -> None:
        writer = self._begin()
        self._records += [record for event in events for record in writer.write(event)]

    def end(self) -> None:
        if self.clock.origin is None:
            self.clock.origin = time.monotonic()
        self.write(self.engine.close(self.stream))
        self._records.append(self._begin().end())
        self._ended = True

    def update(self) -> Update:
        records, blocks, clock = self._records, self._blocks, self.clock
        self._records, self._blocks = [], []
        if blocks:
            self._lag_s = time.monotonic() - clock.heard_at if clock.flowing else 0.0
        down: Down | None = clock.down
        position_s = clock.position / SAMPLE_RATE
        return Update(
            records,
            blocks,
            label=self.stream.spans.label,
            up=clock.flowing,
            reason=None if clock.flowing else (down.reason if down else Reason.CONNECTING).value,
            detail=down.detail if down else None,
            title=self._title,
            lag_s=self._lag_s,
            position_s=position_s,
            position_utc=self._stamper.utc(position_s) if self._writer else None,
            reported_utc=self._stamper.reported_utc if self._writer else None,
            ended=self._ended,
        )

    def _begin(self) -> RunWriter:
        """The `start` record waits until it is known when the first sample was."""
        if not self._writer:
            start = self.engine.model.start_record(self._name, self._stamper.reported_utc)
            self._writer = RunWriter(start, self._stamper)
            self._records.append(start)
        return self._writer

    def _write_title(self, text: str, position: int) -> None:
        if text != (self._title or ""):
            self._begin()
            self._title, start = text or None, position / SAMPLE_RATE
            self._records.append(TitleRecord(self._name, start, text, self._stamper.utc(start)))


def _joined(blocks: list[Block]) -> Audio:
    parts = [(block.samples, block.power, block.faults) for block in blocks if isinstance(block, Audio)]
    return Audio(*map(np.concatenate, zip(*parts, strict=True)))
