"""Cuts a stream of bytes into parts that FFmpeg can read whole, each as a container of its own."""

from collections.abc import Callable, Iterator

from streamseg.audio import ogg, pcm
from streamseg.audio.chunks import Chunks, Lookahead


def split_parts(chunks: Chunks, warn: Callable[[str], None] = lambda _: None, hold_bytes: int = 0) -> Iterator[Chunks]:
    """The chains of Ogg, the joined files of WAV and its relatives, or else the whole. Read each before the next.

    `hold_bytes` is how far the reading may run ahead to look for trailing tags. A live source allows none.
    """
    source = Lookahead(chunks)
    if source.peek(len(ogg.MAGIC)) == ogg.MAGIC:
        return ogg.chains(source.chunks())
    return pcm.split(source, warn, hold_bytes) if pcm.read_header(source.peek) else iter([source.chunks()])
