"""Files replayed against the clock, and standard input."""

import io
from pathlib import Path

from streamseg.errors import InputError
from streamseg.sources.file import FILE_BLOCK_S, read_file
from streamseg.sources.live.demux import read_bytes
from streamseg.sources.live.link import BLOCK_S, Link
from streamseg.sources.live.news import Timing


def replay(link: Link) -> None:
    spec = link.spec
    block_s = min(BLOCK_S * spec.speed, FILE_BLOCK_S)
    link.open(Timing.RECORDED)
    while True:
        before_s = link.heard_s
        link.deliver(read_file(Path(spec.url), track=spec.track, channel=spec.channel, block_s=block_s))
        if not spec.loop:
            return
        if link.heard_s == before_s:
            raise InputError(f"{spec.url}: there is no audio to loop")


def read_stdin(link: Link) -> None:
    link.open(Timing.PIPED, link.spec.stall_s)
    with io.FileIO(0, closefd=False) as stdin:
        read_bytes(link, stdin.read)
