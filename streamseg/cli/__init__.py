"""The command line. Each module here is one command, and imports what is heavy only when that command runs."""

import os
import sys

import typer

from streamseg.cli import build, classify, cut, devices, evaluate, export, listen, plot, report, segment, serve, train
from streamseg.cli.options import complain
from streamseg.errors import StreamsegError
from streamseg.version import __version__

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for _command in (
    segment.segment,
    listen.listen,
    serve.serve,
    devices.devices,
    report.report,
    export.export,
    plot.plot,
    cut.cut,
    train.train,
    classify.classify,
    evaluate.evaluate,
    build.build,
):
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
