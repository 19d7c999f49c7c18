"""Labels many files: each fails alone, and what an earlier run finished is kept."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from streamseg.batch.dating import Dating
from streamseg.batch.job import FileJob, Outcome, run_records
from streamseg.batch.outputs import Output
from streamseg.batch.pool import Outcomes, in_order
from streamseg.batch.progress import Progress
from streamseg.errors import InputError, StreamsegError
from streamseg.formats.exports import write_records
from streamseg.formats.listing import write_listing
from streamseg.timeline.records import Record
from streamseg.timeline.writer import RunWriter


class Task(NamedTuple):
    job: FileJob
    writer: RunWriter
    output: Output | None
    """None is standard output."""

    @property
    def size(self) -> int:
        return self.writer.start.size or 0


class Run:
    def __init__(self, stdout_format: str | None, warn: Callable[[object], None]) -> None:
        """With no `stdout_format`, what has no output file is shown as a table."""
        self._stdout_format, self._warn = stdout_format, warn
        self._tasks: list[Task] = []
        self.labelled = self.kept = self.failed = 0

    def fail(self, error: StreamsegError) -> None:
        self.failed += 1
        self._warn(error)

    def add(self, job: FileJob, dating: Dating, output: Output | None) -> None:
        try:
            start = job.start_record(dating(job.path))
        except InputError as error:
            self.fail(error)
            return
        if output and output.is_done(start):
            self.kept += 1
        else:
            self._tasks.append(Task(job, RunWriter(start), output))

    def stream(self) -> None:
        """Work in this process, and write each span as it comes."""
        for task in self._tasks:
            self._finish(task, task.job.run(), self._warn)

    def spread(self, runner: Callable[[Sequence[FileJob]], Outcomes]) -> None:
        """Have other processes do the work."""
        if not self._tasks:
            return
        to_files = self._tasks[0].output is not None
        # The largest go first, so that no core is left to finish a long file alone.
        tasks = sorted(self._tasks, key=lambda task: -task.size) if to_files else self._tasks
        outcomes = runner([task.job for task in tasks])
        progress = Progress([task.size for task in tasks])

        def warn(message: object) -> None:
            progress.clear()
            self._warn(message)

        try:
            with closing(outcomes if to_files else in_order(outcomes)) as ended:
                for index, outcome in ended:
                    if not to_files:
                        progress.clear()
                    self._finish(tasks[index], outcome, warn)
                    progress.advance(tasks[index].size)
        finally:
            progress.clear()

    def _finish(self, task: Task, outcome: Outcome, warn: Callable[[object], None]) -> None:
        try:
            if isinstance(outcome, StreamsegError):
                raise outcome
            self._write(task, warn, run_records(task.writer, outcome))
        except InputError as error:
            self.failed += 1
            warn(error)
            return
        self.labelled += 1
        if lost_s := task.writer.end().lost:
            warn(f"{task.job.path}: warning: {lost_s:.2f} s of audio is damaged, and is marked as a gap")

    def _write(self, task: Task, warn: Callable[[object], None], records: Iterator[Record]) -> None:
        if task.output:
            if saved := task.output.write(task.writer.start, records):
                warn(f"{task.output.path}: was not as streamseg left it, and is kept as {saved.name}")
            return
        if self._stdout_format:
            write_records(records, sys.stdout, self._stdout_format)
        else:
            write_listing(records, sys.stdout)
        sys.stdout.flush()
