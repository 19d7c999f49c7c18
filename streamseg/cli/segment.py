import os
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from streamseg.cli.options import ChannelOption, ModelOption, SilenceOption, TrackOption, complain
from streamseg.cli.output import JobsOption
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
    jobs: JobsOption = None,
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
    from streamseg.batch.dating import choose_dating
    from streamseg.batch.job import FileJob, cached_model
    from streamseg.batch.labelling import Labelling, LabelTask, label_frames
    from streamseg.batch.plan import output_names
    from streamseg.batch.pool import run_here
    from streamseg.batch.run import Run
    from streamseg.files import make_folder
    from streamseg.formats.exports import FORMATS, choose_format
    from streamseg.outputs import Output

    run = Run(inputs, complain)
    target = None if output in (None, "-") else Path(str(output))
    to_folder = target is not None and (run.several or target.is_dir() or str(output).endswith(os.sep))
    chosen = choose_format(format_name, None if to_folder else target)
    if run.several and target is None and chosen != "jsonl":
        raise UsageError(f"several inputs in {chosen} need a file each; give a folder with -o")
    dating = choose_dating(start_time, time_pattern, timezone, run.several)
    options, model_hash = Options(model, channel, track, silence_dbfs), cached_model(model).hash
    as_table = target is None and format_name is None and sys.stdout.isatty()
    labelling = Labelling(None if as_table else chosen, dating, target if to_folder else None, complain)

    found = run.find_inputs(target)
    places = [target] * len(found)
    if target and to_folder:
        if target.exists() and not target.is_dir():
            raise UsageError(f"{target} is a file, but -o must be a folder here")
        make_folder(target)  # If it cannot be made, say so before the work.
        places = [target / name for name in output_names(found, FORMATS[chosen])]
    for entry, place in zip(found, places, strict=True):
        job = FileJob(entry.path, options, model_hash, label_frames)
        run.add(LabelTask(job, Output(place, [entry.path], complain) if place else None, labelling))
    if scheduler:
        from streamseg.batch.cluster import run_on_cluster

        run.spread(partial(run_on_cluster, address=scheduler, warn=complain), "Labelling", ordered=target is None)
    elif run.several or (target and found[0].path.is_file()):
        run.spread(partial(run_here, processes=jobs), "Labelling", ordered=target is None)
    else:
        run.stream()
    run.sum_up("labelled", to_folder=to_folder)
    raise typer.Exit(1 if run.failed else 0)
