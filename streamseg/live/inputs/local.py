"""Files replayed against the clock, and standard input."""

import os
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import av

from streamseg.audio.file import read_file
from streamseg.errors import InputError
from streamseg.live.events import Notice, Timing
from streamseg.live.feed import Feed
from streamseg.live.inputs.demux import CHUNK_BYTES, deliver_bytes

_STDIN = Path("/dev/stdin")


def replay(feed: Feed) -> None:
    spec = feed.spec
    read = partial(read_file, track=spec.track, channel=spec.channel, warn=_warning_once(feed))
    feed.open(Timing.RECORDED)
    while True:
        before_s = feed.heard_s
        feed.deliver(read(Path(spec.url), block_s=feed.replay_block_s))
        if not spec.loop:
            return
        if feed.heard_s == before_s:
            raise InputError(f"{spec.url}: there is no audio to loop")


def read_stdin(feed: Feed) -> None:
    feed.open(Timing.PIPED, feed.spec.stall_s)
    if not feed.spec.raw and _STDIN.is_file():  # MP4 can be read only where FFmpeg can seek.
        feed.deliver(read_file(_STDIN, track=feed.spec.track, channel=feed.spec.channel, warn=_warning_once(feed)))
        return
    chunks = iter(partial(os.read, 0, CHUNK_BYTES), b"")
    try:
        deliver_bytes(feed, [chunks], feed.spec.track)
    except av.InvalidDataError:
        raise InputError(
            "it is empty, or not audio in a known format; for raw PCM give --rate and --channels"
        ) from None


def _warning_once(feed: Feed) -> Callable[[str], None]:
    """A loop would repeat it on every round."""
    return cache(lambda text: feed.put(Notice(text)))
