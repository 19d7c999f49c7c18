"""What a person sees of `listen`: finished spans scroll by, above one live line with the label and the level."""

import time
from contextlib import suppress
from typing import TextIO

from rich.console import Console
from rich.live import Live
from rich.text import Text

from streamseg.grid import FLOOR_DBFS, Audio, to_dbfs
from streamseg.live.monitor import Update
from streamseg.text import printable
from streamseg.timeline.records import GapRecord, Record, SpanRecord, TitleRecord

METER_CELLS, METER_RANGE_DB = 20, 60
REPEAT_NOTICE_S = 300.0
"""A source that keeps failing in the same way is mentioned no more often than this."""


class Terminal:
    def __init__(self, stream: TextIO, *, live: bool, rows: bool) -> None:
        """Without `live` and `rows`, only a source's going down and coming back are written."""
        self._console, self._rows = Console(file=stream, highlight=False), rows
        self._live = Live(console=self._console, auto_refresh=False, transient=True) if live else None
        self._level_dbfs = FLOOR_DBFS
        self._noticed: dict[str | None, float] = {}
        self._told_down = False

    def show(self, name: str, update: Update) -> None:
        with suppress(OSError):  # The timeline goes on when its terminal has gone.
            for record in update.records if self._rows else ():
                if row := _row(record):
                    self._print(row)
            for text in update.notices:
                self._print(f"streamseg: {text}")
            if notice := self._notice(update):
                self._print(f"streamseg: {name}: {notice}")
            if self._live:
                self._live.start()
                self._live.update(self._line(update), refresh=True)

    def close(self) -> None:
        if self._live:
            with suppress(OSError):
                self._live.stop()

    def _print(self, line: str) -> None:
        self._console.print(Text(printable(line)), soft_wrap=True)

    def _notice(self, update: Update) -> str | None:
        if update.up and self._told_down:
            self._told_down = False
            return "receiving audio"
        if update.detail and time.monotonic() >= self._noticed.get(update.reason, 0):
            self._noticed[update.reason], self._told_down = time.monotonic() + REPEAT_NOTICE_S, True
            return f"{update.detail}; retrying" if update.failed else update.detail
        return None

    def _line(self, update: Update) -> Text:
        if heard := [block for block in update.blocks if isinstance(block, Audio)]:
            self._level_dbfs = to_dbfs(heard[-1].power[-1])
        line = Text(no_wrap=True, overflow="ellipsis")
        if not update.up:
            return line.append(printable(f"no audio: {update.detail or update.reason}"), "bold red")
        filled = max(0, min(METER_CELLS, round(METER_CELLS * (1 + self._level_dbfs / METER_RANGE_DB))))
        line.append(f"{'now':<10}").append(f"{printable(update.label or '...'):<13}", "bold")
        line.append(f" [{'#' * filled:<{METER_CELLS}}] {self._level_dbfs:4.0f} dBFS  ")
        return line.append(printable(update.title or ""))


def _row(record: Record) -> str | None:
    if not isinstance(record, SpanRecord | GapRecord | TitleRecord):
        return None
    began = time.strftime("%H:%M:%S", time.localtime(record.start_utc))
    if isinstance(record, TitleRecord):
        return f"{began}  title: {record.title}"
    length = f"{record.end - record.start:5.1f} s"
    if isinstance(record, GapRecord):
        return f"{began}  {'(gap)':<13} {length}  {record.reason}"
    return f"{began}  {record.label:<13} {length}  {record.level_dbfs:4.0f} dBFS  confidence {record.confidence:.2f}"
