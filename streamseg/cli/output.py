"""The options of the commands that write files."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, TextIO

import typer

from streamseg.cli.options import complain

OutputOption = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", dir_okay=False, help="Write here, not to standard output."),
]
SourceOption = Annotated[str | None, typer.Option(metavar="NAME", help="The source, if the timeline holds several.")]
JobsOption = Annotated[int | None, typer.Option(min=1, help="Files at once.  [default: one for each core]")]


@contextmanager
def text_output(path: Path | None, inputs: Iterable[Path]) -> Iterator[TextIO]:
    from streamseg.outputs import Output

    if path is None or str(path) == "-":
        with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False) as stream:
            yield stream
    else:
        with Output(path, inputs, complain).text() as stream:
            yield stream
