import sys
from pathlib import Path
from typing import Annotated

import typer

from streamseg.cli.options import ChannelOption, ModelOption, SilenceOption, TrackOption, complain


def segment(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...")],
    output: Annotated[Path | None, typer.Option("--output", "-o")] = None,
    model: ModelOption = "bdasvm",
    jobs: int = 1,
    channel: ChannelOption = None,
    track: TrackOption = None,
    silence_dbfs: SilenceOption = -60.0,
) -> None:
    """Label files or folders as fast as possible."""
    from streamseg.api import label_blocks
    from streamseg.batch.plan import find_inputs, output_names
    from streamseg.errors import InputError
    from streamseg.files import replacing
    from streamseg.model import load_model
    from streamseg.sources.file import read_file
    from streamseg.timeline.records import Gap, end_record, start_record, to_line

    loaded = load_model(model)
    errors: list[InputError] = []
    found = find_inputs(inputs, errors.append)
    for (path, _), name in zip(found, output_names(found, ".jsonl"), strict=True):
        try:
            spans = list(label_blocks(read_file(path, track=track, channel=channel), loaded, silence_dbfs))
        except InputError as error:
            errors.append(error)
            continue
        lost = sum(span.end_sample - span.start_sample for span in spans if isinstance(span, Gap))
        records = [start_record(str(path), loaded.name, loaded.hash), *(span.record(str(path)) for span in spans)]
        text = "".join(map(to_line, [*records, end_record(str(path), spans[-1].end_sample if spans else 0, lost)]))
        if output is None:
            sys.stdout.write(text)
        else:
            with replacing(output / name if len(inputs) > 1 or inputs[0].is_dir() else output) as partial:
                partial.write_text(text)
    for failure in errors:
        complain(failure)
    raise typer.Exit(bool(errors))
