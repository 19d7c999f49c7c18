"""Files replayed against the clock, and standard input."""

import os
from functools import partial
from pathlib import Path

import av

from streamseg.audio.file import FILE_BLOCK_S, read_file
from streamseg.errors import InputError
from streamseg.live.events import Timing
from streamseg.live.inputs.demux import CHUNK_BYTES, deliver_bytes
from streamseg.live.link import BLOCK_S, Link

_STDIN = Path("/dev/stdin")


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
    if not link.spec.raw and _STDIN.is_file():  # MP4 can be read only where FFmpeg can seek.
        link.deliver(read_file(_STDIN, track=link.spec.track, channel=link.spec.channel))
        return
    chunks = iter(partial(os.read, 0, CHUNK_BYTES), b"")
    try:
        deliver_bytes(link, [chunks], link.spec.track)
    except av.InvalidDataError:
        raise InputError(
            "it is empty, or not audio in a known format; for raw PCM give --rate and --channels"
        ) from None
