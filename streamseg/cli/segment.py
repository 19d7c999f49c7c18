import os
import re
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from streamseg.cli.options import ChannelOption, ModelOption, SilenceOption, TrackOption, complain
from streamseg.errors import UsageError
from streamseg.options import DEFAULT_MODEL, SILENCE_DBFS, Options


def segment(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", readable=False)],
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="PATH", help="A file, or for several inputs a folder.")
    ] = None,
    format_name: Annotated[
        str | None, typer.Option("--format", metavar="F", help="jsonl, audacity, csv, ina, rttm, textgrid or vtt.")
    ] = None,
    model: ModelOption = DEFAULT_MODEL,
    jobs: Annotated[int | None, typer.Option(min=1, help="Files at once.  [default: one for each core]")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    channel: ChannelOption = None,
    track: TrackOption = None,
    silence_dbfs: SilenceOption = SILENCE_DBFS,
    start_time: Annotated[
        str | None, typer.Option(metavar="TIME", help="When the recording began, as in 2026-03-01T06:00:00.")
    ] = None,
    time_pattern: Annotated[
        str | None, typer.Option(metavar="PATTERN", help="Read that time from each name, as in %Y%m%d-%H%M%S.")
    ] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="The zone of those times.  [default: this machine's]")
    ] = None,
) -> None:
    """Label files or folders as fast as possible.

    A second run into the same folder does only what is new, changed or unfinished.
    """
    from streamseg.audio.find import find_inputs
    from streamseg.batch.dating import choose_dating
    from streamseg.batch.job import FileJob, cached_model
    from streamseg.batch.outputs import plan_outputs
    from streamseg.batch.pool import run_here
    from streamseg.batch.run import Run
    from streamseg.formats.exports import choose_format

    if any(re.match(r"\w\w+:/", str(path)) and not os.path.lexists(path) for path in inputs):
        raise UsageError("segment reads local files; for a URL, use `streamseg listen`")
    inputs = [Path("/dev/stdin") if str(path) == "-" else path for path in inputs]
    several = len(inputs) > 1 or os.path.isdir(inputs[0])  # noqa: PTH112
    target = None if output in (None, "-") else Path(str(output))
    to_folder = target is not None and (several or target.is_dir() or str(output).endswith(os.sep))
    chosen = choose_format(format_name, None if to_folder else target)
    if several and target is None and chosen != "jsonl":
        raise UsageError(f"several inputs in {chosen} need a file each; give a folder with -o")
    dating = choose_dating(start_time, time_pattern, timezone, several)
    options, model_hash = Options(model, channel, track, silence_dbfs), cached_model(model).hash

    run = Run(None if format_name is None and sys.stdout.isatty() else chosen, complain)
    found = find_inputs(inputs, run.fail)
    for entry, place in zip(found, plan_outputs(found, target, chosen, to_folder), strict=True):
        run.add(FileJob(entry.path, options, model_hash), dating, place)
    if scheduler:
        from streamseg.batch.cluster import run_on_cluster

        run.spread(partial(run_on_cluster, address=scheduler, warn=complain))
    elif several:
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        run.spread(partial(run_here, processes=jobs or cores))
    else:
        run.stream()
    if to_folder and (several or run.kept):
        complain(f"{run.labelled} labelled, {run.kept} already done, {run.failed} failed")
    raise typer.Exit(1 if run.failed else 0)
