"""The command line. Each command has a module, which imports what is heavy only when that command runs."""

import os
import sys
from collections.abc import Callable
from itertools import chain
from typing import Any

import typer
from typer.core import TyperGroup

from streamseg.cli import (
    build,
    classify,
    cues,
    cut,
    devices,
    evaluate,
    export,
    incidents,
    listen,
    plot,
    report,
    segment,
    serve,
    train,
)
from streamseg.cli.options import complain
from streamseg.errors import StreamsegError
from streamseg.version import __version__

_PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "Label audio": (segment.segment, listen.listen, serve.serve, cut.cut, devices.devices),
    "Use timelines": (report.report, cues.cues, incidents.incidents, export.export, plot.plot),
    "Build and judge models": (train.train, classify.classify, evaluate.evaluate, build.build),
}


class _Commands(TyperGroup):
    """Typer's own panels need rich, which is slow to load."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, functions in _PANELS.items():
            names = [function.__name__ for function in functions]
            with formatter.section(title):
                formatter.write_dl([(name.ljust(9), self.commands[name].get_short_help_str(120)) for name in names])


app = typer.Typer(
    cls=_Commands, add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False
)
for _command in chain(*_PANELS.values()):
    app.command()(_command)


@app.callback(invoke_without_command=True)
def _root(version: bool = typer.Option(False, "--version", help="Print the version and exit.")) -> None:
    """Label broadcast audio as speech, speech over music, speech over noise, music, noise or silence."""
    if version:
        print(f"streamseg {__version__}")
        raise typer.Exit


def main() -> None:
    # Our matrices are small: BLAS threads only spin. Work is spread over cores by process.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(prog_name="streamseg")
    except StreamsegError as error:
        complain(error)
        sys.exit(error.exit_status)
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error)
        sys.exit(1)
