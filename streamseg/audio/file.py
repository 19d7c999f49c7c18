"""Local files: whatever FFmpeg decodes, in constant memory, and never over the network."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from streamseg.audio import ogg
from streamseg.audio.convert import convert
from streamseg.audio.decode import FILE_MAX_LOSS_S, choose_track, decode_packets, keep_only, open_container
from streamseg.audio.losses import Decoded, Packet, missing
from streamseg.errors import InputError
from streamseg.grid import Audio, Block, Floats

FILE_BLOCK_S = 25.0

_OPTIONS = {
    "protocol_whitelist": "file",
    # An HLS playlist that is still open is read from its start, as far as it has come.
    "live_start_index": "0",
    "m3u8_hold_counters": "2",
    "merge_pmt_versions": "1",  # Follow the audio of a transport stream when it moves to another PID.
}
# FFmpeg would search many large packets of PCM for a hidden DTS stream, for up to 0.2 s. One is enough.
_WAV_OPTIONS = {"max_size": "32768", "max_probe_packets": "1"}


def read_file(
    path: Path, *, track: int | None = None, channel: int | None = None, block_s: float = FILE_BLOCK_S
) -> Iterator[Block]:
    """Raises `InputError`, with the path and the cause, if the file cannot be read."""
    with errors_naming(path):
        yield from convert(read_frames(path, track), channel=channel, block_s=block_s)


def read_samples(path: Path) -> Floats:
    """A whole file as mono 16 kHz samples, with zeros for what is missing."""
    parts = [b.samples if isinstance(b, Audio) else np.zeros(b.sample_count, np.float32) for b in read_file(path)]
    return np.concatenate([np.zeros(0, np.float32), *parts])


@contextmanager
def errors_naming(path: Path) -> Iterator[None]:
    """Turn a failure to read inside the block into an `InputError` that names the file."""
    try:
        yield
    except (av.InvalidDataError, av.EOFError):
        raise InputError(f"{path}: not audio or video, or too damaged to open") from None
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_frames(path: Path, track: int | None) -> Iterator[Decoded]:
    """The frames at their own rate and layout, and the time lost between them. Use it inside `errors_naming`."""
    status = path.stat()
    size = status.st_size if stat.S_ISREG(status.st_mode) else None
    if size == 0:
        raise InputError("the file is empty")
    start: int | None = 0
    while start is not None:
        with _open(path, start, size) as container:
            stream = choose_track(container, track)
            keep_only(stream)
            demuxer = _Demuxer(container, stream, size)
            packets = iter(demuxer)
            if size and container.format.name == "ogg" and len(container.streams) == 1:
                packets = ogg.retimed(packets)
                first = next(packets)
                if 0 < (lost_s := ogg.lost_at_start_s(path, start, first)) < FILE_MAX_LOSS_S:
                    yield missing(lost_s)
                packets = chain([first], packets)
            yield from decode_packets(stream, packets, path)
            start = None if demuxer.chain_end is None else ogg.next_chain(path, max(start, demuxer.chain_end))


def _open(path: Path, start: int, size: int | None) -> InputContainer:
    options = _OPTIONS | (_WAV_OPTIONS if path.suffix.lower() == ".wav" else {})
    container = open_container(f"file:{path}", options=options | {"skip_initial_bytes": str(start)})
    if container.format.name == "aac" and size:  # Its parser would hide where in the file each frame lies.
        container.close()
        return open_container(f"file:{path}", format="aac", options=options | {"fflags": "+noparse"})
    return container


class _Demuxer:
    """The packets of one track. FFmpeg gives up after 64 kB of damage, but goes on from there if asked again."""

    def __init__(self, container: InputContainer, stream: av.AudioStream, size: int | None) -> None:
        self._container, self._stream, self._size = container, stream, size
        self.chain_end: int | None = None
        """Where it stopped, if an Ogg chain with another codec, rate or layout follows: FFmpeg cannot go on to it."""

    def __iter__(self) -> Iterator[Packet]:
        packet = None
        for _ in range(100 + (self._size or 0) // 4096):  # Enough to get through any file, should a demuxer stick.
            try:
                for packet in self._container.demux(self._stream):
                    yield packet
            except (av.InvalidDataError, av.BlockingIOError):
                continue
            except av.FFmpegError:
                if self._container.format.name != "ogg" or not self._size or packet is None:
                    raise
                self.chain_end = packet.pos or 0
            break
        if packet is None:
            raise InputError("the audio cannot be decoded")
