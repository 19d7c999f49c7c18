"""What several commands share."""

import sys
from typing import Annotated

import typer

from streamseg.text import printable

ModelOption = Annotated[
    str, typer.Option(metavar="NAME|PATH", help="bdasvm, bdasvm-classic, ape, or a file from `streamseg train`.")
]
ChannelOption = Annotated[int | None, typer.Option(min=1, help="Use this channel, counted from 1, and not the mix.")]
TrackOption = Annotated[int | None, typer.Option(min=1, help="Use this audio track, counted from 1.")]
SilenceOption = Annotated[float, typer.Option(min=-120, max=0, help="Audio that stays below this level is silence.")]


def complain(message: object) -> None:
    print(f"streamseg: {printable(str(message))}", file=sys.stderr)
