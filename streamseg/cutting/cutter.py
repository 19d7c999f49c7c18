"""Selects a recording's clips and writes them, in one pass over its frames and in bounded memory."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from streamseg.audio.convert import convert
from streamseg.audio.losses import Decoded
from streamseg.cutting.finder import Clip, ClipRules
from streamseg.cutting.selection import Selection
from streamseg.cutting.tape import Tape
from streamseg.cutting.writing import AudioWriter, Encoding, block_frame
from streamseg.files import sync
from streamseg.grid import DECODE_ERROR, SAMPLE_RATE, Audio, Missing
from streamseg.model import Model
from streamseg.options import Options


class ClipFile(NamedTuple):
    clip: Clip
    path: Path


class LeftOut(NamedTuple):
    short_clips: int
    damaged_s: float


@dataclass(frozen=True)
class Cutter:
    """Writes under passing names in `folder`: a file for each clip or, if `joined`, one for all."""

    rules: ClipRules
    encoding: Encoding
    folder: Path
    joined: bool
    block_s: float

    def __call__(self, frames: Iterable[Decoded], options: Options[Model]) -> Iterator[ClipFile | LeftOut]:
        """An error in reading is raised after the clips before it. A joined file is whole when this has ended."""
        selection, tape, damaged = Selection(options, self.rules), Tape(), 0
        errors: list[Exception] = []
        frames = _until_error(frames, errors)
        # What a recogniser wants is what the model has heard, so it need not be resampled and mixed a second time.
        as_heard = self.encoding.rate == SAMPLE_RATE and bool(self.encoding.mono or options.channel)
        with ThreadPoolExecutor(1) as disk:
            files = _ClipFiles(self, tape, None if as_heard else options.channel, disk)
            for block in convert(
                frames if as_heard else tape.record(frames), channel=options.channel, block_s=self.block_s
            ):
                if as_heard:
                    tape.add(block_frame(block, SAMPLE_RATE) if isinstance(block, Audio) else block)
                if isinstance(block, Missing) and block.reason == DECODE_ERROR:
                    damaged += block.sample_count
                yield from map(files.end, selection.push(block))
                if growing := selection.finder.growing:
                    files.extend(growing)
                tape.forget(growing.end if growing else selection.finder.needed_from / SAMPLE_RATE)
            yield from map(files.end, selection.finish())
            files.close()
        if errors:
            raise errors[0]
        yield LeftOut(selection.too_short, damaged / SAMPLE_RATE)


class _ClipFiles:
    def __init__(self, cutter: Cutter, tape: Tape, channel: int | None, disk: ThreadPoolExecutor) -> None:
        self._cutter, self._tape, self._channel, self._disk = cutter, tape, channel, disk
        self._writer: AudioWriter | None = None
        self._written_s = 0.0

    def extend(self, clip: Clip) -> None:
        for frame in self._tape.between(max(clip.start, self._written_s), clip.end):
            if not self._writer:
                path = self._cutter.folder / f"{os.urandom(6).hex()}.partial"
                self._writer = AudioWriter(path, self._cutter.encoding, self._channel, frame)
            self._writer.write(frame)
        self._written_s = clip.end

    def end(self, clip: Clip) -> ClipFile:
        self.extend(clip)
        assert self._writer
        path = self._writer.path
        if not self._cutter.joined:
            self.close()
        return ClipFile(clip, path)

    def close(self) -> None:
        if self._writer:
            self._writer.close()
            self._disk.submit(sync, self._writer.path)  # The disk works meanwhile, so that the final sync is quick.
            self._writer = None


def _until_error(frames: Iterable[Decoded], errors: list[Exception]) -> Iterator[Decoded]:
    try:
        yield from frames
    except Exception as error:
        errors.append(error)
