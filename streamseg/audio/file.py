"""Local files and pipes: whatever FFmpeg decodes, in constant memory, and never over the network."""

import logging
import os
import stat
import tempfile
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
from av.container import InputContainer

from streamseg.audio import ogg, pcm
from streamseg.audio.chunks import ChunkFile, Lookahead, Peek
from streamseg.audio.convert import convert
from streamseg.audio.decode import Recording, decode_packets, open_container
from streamseg.audio.demuxer import Demuxer
from streamseg.audio.endings import bad_tail, ends_early, stated_length_s
from streamseg.audio.losses import HOUR_S, Decoded, late_start_s, missing
from streamseg.audio.parts import split_recording
from streamseg.audio.stored import StoredFile, mp4_boxes
from streamseg.audio.telephone import TELEPHONE_SUFFIXES
from streamseg.audio.tracks import channel_tracks, choose_track, describe_choice, keep_only
from streamseg.errors import InputError
from streamseg.grid import NO_AUDIO, Audio, Block, Floats
from streamseg.text import printable

Warn = Callable[[str], None]

FILE_BLOCK_S = 25.0
MAX_GAP_S = 31 * 24 * HOUR_S
"""A longer jump of the timestamps is a clock that was set."""

_CHUNK_BYTES = 1 << 17
_OPTIONS = {
    "protocol_whitelist": "file,subfile",
    # An HLS playlist that is still open is read from its start, as far as it has come.
    "live_start_index": "0",
    "m3u8_hold_counters": "2",
    "merge_pmt_versions": "1",  # Follow the audio of a transport stream when it moves to another PID.
}
# FFmpeg would search many large packets of PCM for a hidden DTS stream, for up to 0.2 s. One is enough.
_WAV_OPTIONS = {"max_size": "65536", "max_probe_packets": "1"}
_WITHOUT_A_RATE = frozenset({"s8", "s16be", "s16le", "u8", "u16be", "u16le"})


def _log_warning(message: str) -> None:
    logging.getLogger(__name__).warning("%s", printable(message))


def read_file(
    path: Path,
    *,
    track: int | None = None,
    channel: int | None = None,
    block_s: float = FILE_BLOCK_S,
    warn: Warn = _log_warning,
) -> Iterator[Block]:
    """Raises `InputError`, with the path and the cause, if the file cannot be read.

    `warn` is told, in a sentence with the path, of audio that the blocks leave out: other tracks or a lost end.
    """
    with errors_naming(path):
        yield from convert(read_frames(path, track, warn), channel=channel, block_s=block_s)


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


def read_frames(path: Path, track: int | None, warn: Warn = _log_warning) -> Iterator[Decoded]:
    """The frames at their own rate and layout, and the time missing between them. Use it inside `errors_naming`."""
    reader = _Reader(path, track, warn)
    with path.open("rb", buffering=0) as file:
        if not stat.S_ISREG(os.fstat(file.fileno()).st_mode) or pcm.is_misstated(StoredFile(file).peek):
            yield from reader.read_in_order(file)
        else:
            yield from reader.read_stored(StoredFile(file), path)


class _Reader:
    """Reads one input, which may be several containers joined end to end."""

    def __init__(self, path: Path, track: int | None, warn: Warn) -> None:
        self._path, self._track, self._on_warning = path, track, warn
        self._warned: set[str] = set()
        self._format: str | None = None
        self._options = dict(_OPTIONS)

    def read_stored(self, file: StoredFile, path: Path) -> Iterator[Decoded]:
        """FFmpeg reads the file itself, which is quickest and lets it seek."""
        self._identify(file.peek)
        start: int | None = 0
        while start is not None:
            boxes = mp4_boxes(file.peek, start)
            end = next((at for name, at in boxes if name == b"ftyp" and at > start), file.size)
            try:
                start = yield from self._read_part(file, path, start, end)
            except (av.InvalidDataError, av.EOFError, InputError):
                if start:
                    self._warn(f"its last {file.size - start:,} bytes, a file that was joined on, cannot be read")
                    return
                if (names := {name for name, _ in mp4_boxes(file.peek)}) and b"moov" not in names:
                    raise InputError("this MP4 has no index: it is cut short, or was never closed") from None
                raise

    def read_in_order(self, file: BinaryIO) -> Iterator[Decoded]:
        """For a pipe, and for a file whose header must be corrected on its way to FFmpeg."""
        source = Lookahead(iter(partial(file.read, _CHUNK_BYTES), b""))
        if next((name for name, _ in mp4_boxes(source.peek) if name in (b"moof", b"mdat")), None) == b"mdat":
            with tempfile.TemporaryFile() as copy:  # FFmpeg must seek in an MP4 that is not made of fragments.
                copy.writelines(source.chunks())
                copy.seek(0)
                yield from self.read_stored(StoredFile(copy), Path(f"/dev/fd/{copy.fileno()}"))
            return
        self._identify(source.peek)
        for chunks in split_recording(source.chunks(), self._warn):
            part = ChunkFile(chunks, self._path.name)
            try:
                with open_container(
                    part, format=self._format, options=self._options, buffer_size=_CHUNK_BYTES
                ) as container:
                    streams = self._choose(container)
                    self._warn(ends_early(streams[0], (yield from self._decode(Demuxer(streams)))))
            finally:
                if part.error:
                    raise part.error

    def _identify(self, peek: Peek) -> None:
        if not (head := peek(16, 0)):
            raise InputError("the file is empty")
        has_header = pcm.read_header(peek) or head.startswith((ogg.MAGIC, b"fLaC", b"ID3", b"#!AMR"))
        if head[8:12] == b"WAVE":
            self._options |= _WAV_OPTIONS
        elif not has_header and (headerless := TELEPHONE_SUFFIXES.get(self._path.suffix.lower())):
            self._format = headerless.format
            self._options |= {"sample_rate": str(headerless.rate)} if headerless.rate else {}

    def _read_part(self, file: StoredFile, path: Path, start: int, end: int) -> Generator[Decoded, None, int | None]:
        """Returns where the next container begins."""
        open_up_to = partial(self._open_part, path, start, file.size)
        with open_up_to(end) as container:
            demuxer = Demuxer(self._choose(container), file, start, end, open_up_to)
            heard_s = yield from self._decode(demuxer)
            stream, last_at, end = demuxer.streams[0], demuxer.last_at, demuxer.end
            self._warn(ends_early(stream, heard_s) or bad_tail(stream, heard_s, file, start, last_at, end))
        return end if end < file.size else None

    def _open_part(self, path: Path, start: int, size: int, end: int) -> InputContainer:
        url = f"file:{path}" if (start, end) == (0, size) else f"subfile,,start,{start},end,{end},,:file:{path}"
        container = open_container(url, format=self._format, options=self._options)
        if container.format.name != "aac":
            return container
        container.close()  # Its parser would hide where in the file each frame lies.
        return open_container(url, format="aac", options=self._options | {"fflags": "+noparse"})

    def _choose(self, container: InputContainer) -> list[av.AudioStream]:
        stream = choose_track(container, self._track)
        streams = channel_tracks(stream) if self._track is None else [stream]
        if self._track is None and len(container.streams.audio) > 1:
            self._warn(describe_choice(streams))
        if container.format.name in _WITHOUT_A_RATE and not self._format:
            self._warn(f"it has no header, and is taken for mono at {stream.codec_context.sample_rate} Hz")
        keep_only(*streams)
        return streams

    def _decode(self, demuxer: Demuxer) -> Generator[Decoded, None, float]:
        """Returns the seconds that it covered."""
        stream, file, packets = demuxer.streams[0], demuxer.file, iter(demuxer)
        lone_ogg = stream.container.format.name == "ogg" and len(stream.container.streams) == 1
        packets = ogg.retimed(packets) if lone_ogg else packets
        if (first := next(packets, None)) is None:
            raise InputError("the audio cannot be decoded")
        max_gap_s = max(HOUR_S, stated_length_s(stream) or MAX_GAP_S)  # A damaged timestamp may lie far past the end.
        before_s = 0.0
        if lone_ogg and file and 0 < (lost_s := ogg.lost_at_start_s(file.peek, demuxer.start, first)) < HOUR_S:
            yield missing(before_s := lost_s)
        elif 0 < (late_s := late_start_s(first)) < max_gap_s:
            yield missing(before_s := late_s, NO_AUDIO)
        recording = Recording(demuxer.streams, max_gap_s, file.peek if file else None)
        return before_s + (yield from decode_packets(stream, chain([first], packets), recording))

    def _warn(self, text: str | None) -> None:
        if text and text not in self._warned:
            self._warned.add(text)
            self._on_warning(f"{self._path}: warning: {text}")
