"""Local files: whatever FFmpeg decodes, in constant memory."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from streamseg.errors import InputError
from streamseg.grid import Audio, Block, Floats
from streamseg.sources.decode import decode

FILE_BLOCK_S = 25.0


def read_file(
    path: Path, *, track: int | None = None, channel: int | None = None, block_s: float = FILE_BLOCK_S
) -> Iterator[Block]:
    """Raises `InputError`, with the path and the cause, if the file cannot be read."""
    options = {"protocol_whitelist": "file", "max_size": "262144"}
    try:
        with av.open(f"file:{path}", options=options, metadata_errors="replace") as container:
            yield from decode(container, track=track, channel=channel, block_s=block_s)
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_samples(path: Path) -> Floats:
    """A whole file as mono 16 kHz samples, with zeros for what is missing."""
    parts = [b.samples if isinstance(b, Audio) else np.zeros(b.sample_count, np.float32) for b in read_file(path)]
    return np.concatenate([np.zeros(0, np.float32), *parts])
