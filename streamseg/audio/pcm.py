"""Finds all the audio in WAV, AIFF and their relatives, whatever length their headers state.

FFmpeg stops at the stated length. But a recorder that crashed left an old one, 32 bits wrap at 4 GiB, a program that
writes to a pipe makes one up, and files get joined end to end. So what follows the stated length is audio too, unless
it is a tag or the next header. FFmpeg is given each header with the length changed to "unknown", and then the audio.
"""

import re
import struct
import sys
from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

from streamseg.audio.chunks import Chunks, Lookahead, Peek

MAX_METADATA_BYTES = 32 << 20
_MAX_PADDING_BYTES = 4_096
_MARK_BYTES = 32
_WRAP = 1 << 32


class _Format(NamedTuple):
    mark: bytes
    """A pattern for the start of a file."""
    word: bytes
    """A fixed part of the mark, which is quicker to search for, and stands `word_at` bytes into it."""
    word_at: int
    first_chunk_at: int
    chunk_header: struct.Struct
    """A chunk's name and size."""
    align: int
    unknown: int
    """The size that makes FFmpeg read on."""
    audio_name: bytes = b"data"
    before_audio: int = 0
    """Bytes that the audio chunk's size counts, but which are no sound."""
    size_counts: int = 0
    """Bytes of a chunk's header that its size counts."""


_WAV = _Format(rb"(RIFF|RF64|BW64)....WAVE", b"WAVE", 8, 12, struct.Struct("<4sI"), 2, _WRAP - 1)
_AIFF = _Format(rb"FORM....AIF[FC]", b"FORM", 0, 12, struct.Struct(">4sI"), 2, _WRAP - 2, b"SSND", 8)
_AU = _Format(rb"\.snd\0\0.{6}\0\0\0[\1-\x1b]", b".snd", 0, 0, struct.Struct(">4s4xI"), 1, _WRAP - 1, b".snd")
_W64 = _Format(rb"riff\x2e\x91\xcf\x11", b"riff", 0, 40, struct.Struct("<4s12xQ"), 8, 1 << 50, size_counts=24)
_FORMATS = (
    _WAV,
    _WAV._replace(mark=rb"RIFX....WAVE", chunk_header=struct.Struct(">4sI")),
    _AIFF,
    _AU,
    _W64,
    _Format(rb"caff\0\x01..desc.{16}(lpcm|.law|ima4)", b"caff", 0, 8, struct.Struct(">4sQ"), 1, 2**64 - 1, b"data", 4),
)
_NEEDED_CHUNKS = frozenset({b"fmt ", b"FVER", b"COMM", b"CHAN", b"wave", b"desc", b"chan"})
_KNOWN_CHUNKS = re.compile(rb"(?i)list|id3 |cue |bext|ixml|axml|cart|smpl|levl|junk|mark|comt|anno|name|appl|info|free")
_ID3V2 = rb"ID3[\2-\4]\0.[\0-\x7f]{4}"
_TAGS = [
    re.compile(pattern, re.S)  # Apart, since each is then found by its first letters, ten times as fast.
    for pattern in (rb"LIST...\0(INFO|adtl)", rb"id3 ....ID3", rb"ID3( ....ID3|[\2-\4]\0.[\0-\x7f]{4})", rb"APETAGEX")
]


class Header(NamedTuple):
    format: _Format
    endless: bytes
    """A header for FFmpeg, with an unknown length and only the chunks that describe the audio."""
    size: int
    """Up to the first sample."""
    stated_bytes: int

    @property
    def made_up(self) -> bool:
        """Programs that cannot know the length state about 2 or 4 GiB, or far more."""
        return self.stated_bytes >= 1 << 49 or (self.stated_bytes < _WRAP and _near_the_limit(self.stated_bytes))


def _near_the_limit(size: int) -> bool:
    return min(abs(size - _WRAP // 2), _WRAP - size) <= (1 << 24) + (1 << 16)


def read_header(peek: Peek, start: int = 0) -> Header | None:
    """The header at `start`, if there is one."""
    mark = peek(_MARK_BYTES, start)
    if not (form := next((form for form in _FORMATS if re.match(form.mark, mark, re.S)), None)):
        return None
    at = form.first_chunk_at
    endless = bytearray(peek(at, start))
    if form is _W64:
        endless[16:24] = form.unknown.to_bytes(8, "little")
    if long_size := mark.startswith((b"RF64", b"BW64")):
        endless[:4] = b"RIFF"
    while at < MAX_METADATA_BYTES and (chunk := _chunk(peek, start + at, form)):
        name, size = chunk
        body = at + form.chunk_header.size
        if name == form.audio_name:
            first_sample = (
                min(int.from_bytes(mark[4:8]), MAX_METADATA_BYTES) if form is _AU else body + form.before_audio
            )
            unknown = struct.pack(form.chunk_header.format[0] + form.chunk_header.format[-1], form.unknown)
            endless += (
                peek(body - at - len(unknown), start + at) + unknown + peek(max(0, first_sample - body), start + body)
            )
            size = int.from_bytes(peek(8, start + 28), "little") if long_size else size
            return Header(form, bytes(endless), first_sample, max(0, size - form.before_audio))
        end = body + size + -size % form.align
        if name in _NEEDED_CHUNKS and size < MAX_METADATA_BYTES:
            endless += peek(end - at, start + at)
        at = end
    return None


def is_misstated(peek: Peek) -> bool:
    """Whether this is such a file, and its audio does not end just where its header says."""
    if not (header := read_header(peek)):
        return False
    end = header.size + header.stated_bytes
    return header.made_up or not peek(1, end - 1) or bool(peek(1, _after_audio(peek, end, header)))


def split(source: Lookahead, warn: Callable[[str], None], hold_bytes: int) -> Iterator[Chunks]:
    """A container for each header. Tags that the header does not account for are found in the last `hold_bytes`."""
    shortfalls: list[int] = []
    begun = False
    while header := read_header(source.peek):
        source.take(header.size)
        if begun and not source.peek(1):  # In a pipe, libsndfile writes the corrected header after the audio.
            break
        begun = True
        audio = Lookahead(_without_tags(_audio(source, header, shortfalls.append), hold_bytes))
        while audio.peek(1):
            part = audio.chunks(_most_bytes(header))
            yield chain([header.endless], part)
            deque(part, 0)  # Whatever the reader left.
    if shortfalls:
        warn(f"it is cut short: it holds {sum(shortfalls):,} bytes of audio less than its header states")


def _most_bytes(header: Header) -> int:
    """AIFF has no way to say "unknown", so a longer file goes on in another container, after a whole frame."""
    if header.format is not _AIFF:
        return sys.maxsize
    channels = int.from_bytes(header.endless.partition(b"COMM")[2][4:6]) or 1
    frames_bytes = channels * 8 * 3 * 17  # Samples take 1, 2, 3, 4 or 8 bytes, and blocks of IMA ADPCM 34.
    return (_AIFF.unknown - _AIFF.before_audio) // frames_bytes * frames_bytes


def _audio(source: Lookahead, header: Header, on_short: Callable[[int], None]) -> Chunks:
    """Up to the next header or the end."""
    done, stop = 0, header.stated_bytes
    while True:
        if done == stop:
            source.take(_after_audio(source.peek, 0, header))
            stop += _WRAP
            if read_header(source.peek):
                break
        count = min(_before_next_header(source, header.format), stop - done)
        if not count:
            break
        done += count
        yield source.take(count)
    if done < header.stated_bytes and not header.made_up:
        on_short(header.stated_bytes - done)


def _before_next_header(source: Lookahead, form: _Format) -> int:
    """How many of the bytes at hand surely come before it."""
    data = source.fill(_MARK_BYTES)
    found = form.word_at - 1
    while (found := data.find(form.word, found + 1)) >= 0:
        if read_header(source.peek, found - form.word_at):
            return found - form.word_at
    return len(data) if len(data) < _MARK_BYTES else len(data) - form.word_at - len(form.word)


def _after_audio(peek: Peek, end: int, header: Header) -> int:
    """Where the padding and the tags stop that follow the stated end of the audio. `end` itself, if audio follows."""
    padded = end + -header.stated_bytes % header.format.align
    for at in dict.fromkeys((padded, end)):  # Some writers forget the padding.
        if (after := _after_tags(peek, at, header.format)) is not None:
            return after
    return end


def _after_tags(peek: Peek, at: int, form: _Format) -> int | None:
    """Audio may look like a chunk by chance, so one of an unknown name counts only if no audio follows it."""
    sure, limit = None, at + MAX_METADATA_BYTES
    while at < limit:
        head = peek(_MARK_BYTES, at)
        if read_header(peek, at) or not (any(head) or _has_more_than_padding(peek, at)):
            return at + (0 if any(head) else len(peek(_MAX_PADDING_BYTES, at)))
        if re.match(_ID3V2, head, re.S):
            at = sure = at + 10 + sum(byte << 7 * place for place, byte in enumerate(head[9:5:-1]))
        elif head.startswith(b"APETAGEX"):
            at = sure = at + 32 + int.from_bytes(head[12:16], "little")
        elif head.startswith(b"TAG") and len(peek(129, at)) == 128:
            at += 128
        elif (chunk := _chunk(peek, at, form)) and chunk[1] < MAX_METADATA_BYTES and _is_name(chunk[0], form):
            body_end = at + form.chunk_header.size + chunk[1]
            at = body_end + (0 if any(peek(1, body_end)) else -chunk[1] % form.align)
            if _KNOWN_CHUNKS.match(chunk[0]):
                sure = at
            elif not peek(1, body_end - 1):
                break
        else:
            break
    return sure


def _is_name(name: bytes, form: _Format) -> bool:
    """W64 names its chunks with GUIDs."""
    return form is _W64 or bool(re.fullmatch(rb"[\w ()]{4}", name))


def _has_more_than_padding(peek: Peek, at: int) -> bool:
    rest = peek(_MAX_PADDING_BYTES + 1, at)
    return len(rest) > _MAX_PADDING_BYTES or any(rest)


def _chunk(peek: Peek, at: int, form: _Format) -> tuple[bytes, int] | None:
    """Its name, and the size of its body."""
    if len(head := peek(form.chunk_header.size, at)) < form.chunk_header.size:
        return None
    name, size = form.chunk_header.unpack(head)
    return (name, max(0, size - form.size_counts)) if size or name.strip(b"\0") else None


def _without_tags(audio: Chunks, hold_bytes: int) -> Chunks:
    held: deque[bytes] = deque()
    count = 0
    for chunk in audio:
        held.append(chunk)
        count += len(chunk)
        while held and count - len(held[0]) >= hold_bytes:
            count -= len(held[0])
            yield held.popleft()
    tail = b"".join(held)
    yield tail[: min((found.start() for tag in _TAGS if (found := tag.search(tail))), default=None)]
