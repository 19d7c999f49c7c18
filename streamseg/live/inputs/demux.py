"""Lets FFmpeg take a stream of bytes apart, and delivers the audio in it."""

import time
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import av
from av.container import InputContainer

from streamseg.audio.chunks import ChunkFile, Chunks
from streamseg.audio.decode import decode_packets, open_container
from streamseg.audio.losses import Decoded
from streamseg.audio.parts import split_parts
from streamseg.audio.tracks import choose_track, keep_only
from streamseg.grid import Missing
from streamseg.live.events import Outage, Reason, Timing, Title
from streamseg.live.feed import Feed
from streamseg.live.inputs.ogg import comment_title

CHUNK_BYTES = 65_536
JOINING_FRAMES = 40
MAX_BARREN_BYTES = 256 << 20
"""A parser keeps all that it is given until it finds a frame."""
LIVE_OPTIONS = {"analyzeduration": "1000000", "fpsprobesize": "0", "indexmem": "4096"}
"""FFmpeg would listen for up to 5 s before it gave any audio, and build a seek index of 1 MB for each stream."""
_NO_PROTOCOLS = {"protocol_whitelist": "none"}
"""Bytes that turn out to be a playlist of FFmpeg's (HLS, concat, SDP) can then open nothing."""


def deliver_bytes(feed: Feed, parts: Iterable[Chunks], track: int | None) -> None:
    """Each part is a container of its own, and its audio carries on from the last one's."""
    containers = (chunks for part in parts for chunks in _containers(feed, part))
    deliver_frames(feed, (frame for chunks in containers for frame in _frames(feed, chunks, track)))


def deliver_frames(feed: Feed, frames: Iterator[Decoded]) -> None:
    if feed.timing is Timing.LIVE:  # What is lost in joining a stream was before our time.
        frames = chain((frame for frame in islice(frames, JOINING_FRAMES) if not isinstance(frame, Missing)), frames)
    feed.deliver_frames(frames)


def audio_track(container: InputContainer, track: int | None) -> av.AudioStream:
    if not container.streams.audio:
        raise Outage(Reason.NO_AUDIO, "there is no audio track")
    return choose_track(container, track)


def peek(chunks: Chunks, size: int) -> tuple[bytes, Chunks]:
    """At least the first `size` bytes, if there are so many, and the chunks from their beginning."""
    head = b""
    while len(head) < size and (chunk := next(chunks, None)) is not None:
        head += chunk
    return head, chain([head], chunks)


def _containers(feed: Feed, chunks: Chunks) -> Iterable[Chunks]:
    return [chunks] if feed.spec.raw else split_parts(chunks)


def _frames(feed: Feed, chunks: Chunks, track: int | None) -> Iterator[Decoded]:
    head, chunks = peek(chunks, 8)
    file = ChunkFile(_watched(feed, chunks))
    try:
        with _open(feed, file, head) as container:
            stream = audio_track(container, track)
            keep_only(stream)
            if container.format.name == "ogg":
                feed.put(Title(comment_title(stream.metadata)))
            yield from decode_packets(stream, container.demux(stream))
    finally:
        if file.error:
            raise file.error


def _open(feed: Feed, file: ChunkFile, head: bytes) -> InputContainer:
    def attempt(format_name: str | None = None, **options: str) -> InputContainer:
        return open_container(file, format=format_name, container_options=LIVE_OPTIONS | _NO_PROTOCOLS | options)

    if raw := feed.spec.raw:
        return attempt(raw.format, sample_rate=str(raw.rate), ch_layout=f"{raw.channels} channels", probesize="32")
    if head.startswith(b"RIFF"):  # FFmpeg would hold many seconds back to look for DTS.
        return attempt(max_probe_packets="1")
    if feed.timing is not Timing.LIVE or head.startswith(b"ID3"):
        return attempt()
    # Joined in mid-frame, MP3 and AAC convince FFmpeg only after 128 kB, which may take half a minute.
    try:
        return attempt(formatprobesize="16384")
    except av.InvalidDataError:  # About one such start of an MP3 in a hundred looks like nothing to it.
        return attempt("mp3")


def _watched(feed: Feed, chunks: Chunks) -> Chunks:
    """Tell the feed that data arrives, and give up on data in which no audio is found."""
    heard_s, barren_bytes = feed.heard_s, 0
    for chunk in chunks:
        if heard_s != feed.heard_s:
            heard_s, barren_bytes = feed.heard_s, 0
        if barren_bytes > MAX_BARREN_BYTES:
            raise Outage(Reason.NO_AUDIO, f"{MAX_BARREN_BYTES >> 20} MiB of data but no audio")
        barren_bytes += len(chunk)
        feed.data_at = time.monotonic()
        yield chunk
