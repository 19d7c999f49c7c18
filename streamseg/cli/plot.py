"""`streamseg plot`: a recording's spectrogram, with its labels under it."""

from math import inf
from pathlib import Path
from typing import Annotated

import typer

from streamseg.cli.options import ChannelOption, ModelOption, SilenceOption, TrackOption, complain
from streamseg.cli.output import SourceOption
from streamseg.errors import InputError, UsageError, needs_extra
from streamseg.options import DEFAULT_MODEL, SILENCE_DBFS, Options

SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


def plot(
    audio: Annotated[Path, typer.Argument(metavar="AUDIO", readable=False)],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", dir_okay=False, help="PNG, SVG or PDF.  [default: NAME.png]"),
    ] = None,
    timeline: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw this timeline, not the model's.")] = None,
    source: SourceOption = None,
    start: Annotated[float, typer.Option(min=0, max=1e9, metavar="SECONDS", help="Draw from here.")] = 0.0,
    end: Annotated[float | None, typer.Option(max=1e9, metavar="SECONDS", help="Draw up to here.")] = None,
    model: ModelOption = DEFAULT_MODEL,
    channel: ChannelOption = None,
    track: TrackOption = None,
    silence_dbfs: SilenceOption = SILENCE_DBFS,
) -> None:
    """Draw a recording's spectrogram, with the labels under it."""
    with needs_extra("plot"):
        from streamseg.reports.plot import draw
    from streamseg.api import label_blocks, read_audio
    from streamseg.model import load_model
    from streamseg.outputs import Output
    from streamseg.reports.spectrogram import Spectrogram
    from streamseg.timeline.reader import read_records
    from streamseg.timeline.table import only_timeline, to_timelines

    output = output or Path(f"{audio.stem}.png")
    if output.suffix.lower() not in SUFFIXES:
        raise UsageError(f"-o {output}: the name must end in one of {', '.join(SUFFIXES)}")
    if not start < (end := inf if end is None else end):
        raise UsageError("--end must be later than --start")
    picture = Output(output, filter(None, (audio, timeline)), complain)

    spectrogram = Spectrogram(start, end)
    options = Options(load_model(model), channel, track, silence_dbfs)
    blocks = spectrogram.watch(read_audio(audio, options))
    if timeline:
        records = read_records(timeline, source)
    else:
        records = (stretch.stored("") for stretch in label_blocks(blocks, options))
    labels = only_timeline(to_timelines(records), str(timeline)).from_zero()
    for _ in blocks:
        pass
    if spectrogram.end_s <= start:
        raise InputError(f"{audio}: the audio ends at {spectrogram.end_s:g} s, so there is nothing to draw")
    with picture.writing() as partial:
        draw(spectrogram, labels, audio.name).savefig(partial, format=output.suffix[1:].lower())
    print(output)
