"""A run over many files: each fails alone, and what an earlier run finished is kept."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, Protocol

from streamseg.audio.find import Input, absolute, find_inputs
from streamseg.batch.job import FileJob, Frames
from streamseg.batch.pool import Outcomes, in_order
from streamseg.errors import InputError, StreamsegError, UsageError

STDIN = Path("/dev/stdin")
_SUFFIXES_NAMED = 5


class Task(Protocol):
    """What a command does about one file, around the job. Any method may raise `InputError`."""

    job: FileJob

    def is_done(self) -> bool:
        """Whether an earlier run did all this. It raises if the work cannot even begin."""

    def finish(self, results: Iterable[Any]) -> None:
        """Write the job's results."""

    def give_up(self) -> None:
        """The file has failed. No output may go on passing for that of its present content."""


class Run:
    def __init__(self, paths: Sequence[Path], say: Callable[[object], None]) -> None:
        """Find the inputs that `paths` stand for. `-` is standard input."""
        if any(re.match(r"\w\w+:/", str(path)) and not os.path.lexists(path) for path in paths):
            raise UsageError("this command reads local files; for a URL, use `streamseg listen`, or pipe it in")
        self._paths = [STDIN if str(path) == "-" else path for path in paths]
        self.several = len(paths) > 1 or os.path.isdir(paths[0])  # noqa: PTH112
        self._say = say
        self._tasks: list[Task] = []
        self._passed_over: list[str] = []
        self.finished = self.kept = self.failed = 0

    def find_inputs(self, output: Path | None) -> list[Input]:
        """If the `output` folder lies within an input folder, what is in it is no input."""
        others: list[Path] = []
        found = find_inputs(self._paths, self._fail, on_passed_over=others.append)
        inner = None if output is None else absolute(output)
        if inner and not any(absolute(path).is_relative_to(inner) for path in self._paths):
            found = [entry for entry in found if not absolute(entry.path).is_relative_to(inner)]
            others = [path for path in others if not absolute(path).is_relative_to(inner)]
        self._passed_over = [path.suffix for path in others]
        return found

    def add(self, task: Task) -> None:
        with self._failing_alone(task):
            if task.is_done():
                self.kept += 1
            else:
                self._tasks.append(task)

    def stream(self, watch: Callable[[Frames], Frames] = iter) -> None:
        """Work in this process, and hand each result on as it comes."""
        for task in self._tasks:
            with self._failing_alone(task), closing(task.job.run(self._say, watch)) as results:
                task.finish(results)
                self.finished += 1

    def spread(self, runner: Callable[[Sequence[FileJob]], Outcomes], title: str, *, ordered: bool = False) -> None:
        """Have other processes do the work. With `ordered`, the tasks finish in the order of the inputs."""
        if not self._tasks:
            return
        sizes = {task: _size(task.job.path) for task in self._tasks}
        # The largest go first, so that no core is left to finish a long file alone.
        tasks = self._tasks if ordered else sorted(self._tasks, key=lambda task: -sizes[task])
        outcomes = runner([task.job for task in tasks])
        with closing(in_order(outcomes) if ordered else outcomes) as ended, ExitStack() as stack:
            advance = None
            if len(tasks) > 1:
                from streamseg.progress import progress  # One file need not wait for rich to load.

                advance = stack.enter_context(progress(f"{title} {len(tasks)} files", sum(sizes.values())))
            for index, (results, warnings) in ended:
                with self._failing_alone(task := tasks[index]):
                    if isinstance(results, StreamsegError):
                        raise results
                    for warning in warnings:
                        self._say(warning)
                    task.finish(results)
                    self.finished += 1
                if advance:
                    advance(sizes[task])

    def sum_up(self, verb: str, *, to_folder: bool) -> None:
        parts = []
        if to_folder and (self.several or self.kept):
            parts += [f"{self.finished} {verb}", f"{self.kept} already done", f"{self.failed} failed"]
        if self._passed_over:
            kinds = list(dict.fromkeys(suffix.lower() or "no suffix" for suffix in self._passed_over))
            named = ", ".join(kinds[:_SUFFIXES_NAMED]) + (", ..." if len(kinds) > _SUFFIXES_NAMED else "")
            parts.append(f"{len(self._passed_over)} passed over as not audio or video ({named})")
        if parts:
            self._say(", ".join(parts))

    def _fail(self, error: InputError) -> None:
        self.failed += 1
        self._say(error)

    @contextmanager
    def _failing_alone(self, task: Task) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except (InputError, OSError) as error:
            self._fail(error if isinstance(error, InputError) else InputError(f"{task.job.path}: {error.strerror}"))
            try:
                task.give_up()
            except (InputError, OSError) as later:
                self._say(later)


def _size(path: Path) -> int:
    return max(1, path.stat().st_size) if os.path.isfile(path) else 1  # noqa: PTH113  Unlike pathlib's, it never raises.
