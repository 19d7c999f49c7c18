import sys
from pathlib import Path
from typing import Annotated

import typer

from streamseg.cli.options import ChannelOption, ModelOption, SilenceOption, TrackOption
from streamseg.errors import UsageError
from streamseg.options import DEFAULT_MODEL, SILENCE_DBFS, Options


def listen(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE", help="mic, mic:NAME, a URL, an .sdp file, - for standard input, or a file to replay."
        ),
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Add the run to this JSONL file, not to standard output.")
    ] = None,
    model: ModelOption = DEFAULT_MODEL,
    speed: Annotated[float, typer.Option(help="Replay a recording this many times faster than the clock.")] = 1.0,
    loop: Annotated[bool, typer.Option("--loop", help="Replay a file again and again.")] = False,
    channel: ChannelOption = None,
    track: TrackOption = None,
    rate: Annotated[
        int | None, typer.Option(min=1_000, max=768_000, help="Standard input is raw PCM at this rate, in Hz.")
    ] = None,
    channels: Annotated[int | None, typer.Option(min=1, max=64, help="Channels of raw PCM.  [default: 1]")] = None,
    pcm_format: Annotated[
        str | None, typer.Option(metavar="FORMAT", help="Samples of raw PCM, such as f32le.  [default: s16le]")
    ] = None,
    name: Annotated[str | None, typer.Option(help="The `source` of the records.  [default: SOURCE]")] = None,
    delay: Annotated[float, typer.Option(help="Take this many seconds off every UTC time.")] = 0.0,
    ca_file: Annotated[Path | None, typer.Option(help="Trust these PEM certificates, not the system's.")] = None,
    title_encoding: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Of titles that are not UTF-8, such as cp1251.  [default: cp1252]"),
    ] = None,
    silence_dbfs: SilenceOption = SILENCE_DBFS,
) -> None:
    """Label one live source until it ends or Ctrl-C."""
    from streamseg.cli.listener import listen_to
    from streamseg.live.spec import TITLE_ENCODING, RawPcm, SourceSpec, default_name
    from streamseg.model import load_model

    if rate is None and (channels or pcm_format):
        raise UsageError("raw PCM needs its --rate")
    if source == "-" and (sys.stdin is None or sys.stdin.isatty()):
        raise UsageError("standard input is not a pipe or a file")
    spec = SourceSpec(
        name or default_name(source, channel, track),
        source,
        channel=channel,
        track=track,
        delay_s=delay,
        speed=speed,
        loop=loop,
        raw=None if rate is None else RawPcm(rate, channels or 1, (pcm_format or "s16le").lower()),
        ca_file=ca_file,
        title_encoding=title_encoding or TITLE_ENCODING,
        may_end=True,
    )
    listen_to(spec, Options(load_model(model), channel, track, silence_dbfs), output)
