"""The `-o` of the commands that turn timelines into one file."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, TextIO

import typer

from streamseg.errors import UsageError
from streamseg.files import replacing

OutputOption = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", dir_okay=False, help="Write here, not to standard output."),
]
SourceOption = Annotated[str | None, typer.Option(metavar="NAME", help="The source, if the timeline holds several.")]


def refuse_to_overwrite(output: Path | None, inputs: Iterable[Path]) -> None:
    from streamseg.audio.find import MEDIA_SUFFIXES

    if output and output.is_file() and any(path.exists() and output.samefile(path) for path in inputs):
        raise UsageError(f"{output} is an input, and would be overwritten")
    if output and output.suffix.lower() in MEDIA_SUFFIXES:
        raise UsageError(f"-o {output}: that is the name of a recording")


@contextmanager
def text_output(path: Path | None) -> Iterator[TextIO]:
    if path is None or str(path) == "-":
        with open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False) as stream:
            yield stream
    else:
        with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as stream:
            yield stream
