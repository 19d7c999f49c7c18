"""The loop body of `listen` and `serve`."""

import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from streamseg.engine import Engine, Stream
from streamseg.grid import HOP_SAMPLES, SAMPLE_RATE, Audio, Block
from streamseg.live.clock import MAX_SPAN_S, Clock, Placed
from streamseg.live.events import Ended, Notice, Reason, Title
from streamseg.live.spec import SourceSpec
from streamseg.live.stamps import Stamper
from streamseg.live.workers import Member, Pool
from streamseg.model import Model
from streamseg.options import Options
from streamseg.timeline.records import Record, TitleRecord
from streamseg.timeline.stretches import Event
from streamseg.timeline.writer import RunWriter

STEP_S = 0.1
"""How long a loop may let `Monitor.step` wait, and still answer a signal at once."""
MENTION_SKIPS_EVERY_S = 600.0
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
    now_utc: float | None = None
    """The source's present. While it is down this runs ahead of `position_utc`, since its gap is written in parts."""
    up_since_utc: float | None = None
    """The first moment of audio after the last fault. None unless the source is up."""
    down_since_utc: float | None = None
    """The fault's first moment. None unless there is a `detail`."""
    failed: bool = False
    """Whether it is down because its input failed, and not because too much of its audio is missing."""
    notices: tuple[str, ...] = ()
    """Sentences for people about audio that the timeline leaves out."""


class Monitor:
    """Turns live sources into timeline records.

    Worker processes decode the sources. Here a `Clock` places each one's audio in time, and one `Engine` for each model
    labels them all together. Call it from one thread. No source can hold it up.
    """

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

    def step(self, wait_s: float = 0.0) -> dict[str, Update]:
        """Wait at most so long for a worker's next tick, and return an update for each of its sources, by name."""
        runs = {member.spec.name: self._runs[member.spec.name] for member in self._pool.collect(wait_s)}
        offset_s = _utc_offset_s()
        _label({run: run.take(offset_s) for run in runs.values()})
        return {name: self.remove(name) if run.over else run.update() for name, run in runs.items()}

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
        self._lag_s = self._mention_skip_at = 0.0
        self._notices: tuple[str, ...] = ()

    def take(self, utc_offset_s: float) -> list[Placed]:
        events, self.member.events = self.member.events, []
        for event in events:
            if isinstance(event, Notice):
                self._notices += (event.text,)
            self.over |= isinstance(event, Ended)
        placed, now = self.clock.advance(events, self.member.as_of, utc_offset_s), self.member.as_of
        if (skipped_s := self.clock.skipped_s) >= 1 and now >= self._mention_skip_at:
            self._notices += (f"{self._name}: {skipped_s:.0f} s of audio came ahead of the clock, and were skipped",)
            self.clock.skipped_s, self._mention_skip_at = 0.0, now + MENTION_SKIPS_EVERY_S
        return placed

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
        self.write(self.engine.close(self.stream))
        self._records.append(self._begin().end())
        self._ended = True

    def update(self) -> Update:
        records, blocks, clock = self._records, self._blocks, self.clock
        self._records, self._blocks = [], []
        fault, up_since = clock.uptime.fault, clock.uptime.up_since
        if blocks:
            self._lag_s = 0.0 if up_since is None else time.monotonic() - clock.heard_at
        notices, self._notices = self._notices, ()
        position_s, stamper = clock.position / SAMPLE_RATE, self._writer and self._stamper
        return Update(
            records,
            blocks,
            label=self.stream.spans.label,
            up=up_since is not None,
            reason=str(fault.reason if fault else Reason.CONNECTING) if up_since is None else None,
            detail=fault.detail if fault else None,
            title=self._title,
            lag_s=self._lag_s,
            position_s=position_s,
            position_utc=stamper.utc(position_s) if stamper else None,
            reported_utc=stamper.reported_utc if stamper else None,
            ended=self._ended,
            now_utc=stamper.utc_at(clock.present) if stamper else None,
            up_since_utc=None if up_since is None else self._stamper.utc_at(up_since),
            down_since_utc=self._stamper.utc_at(fault.since) if fault else None,
            failed=clock.uptime.failure is not None,
            notices=notices,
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
