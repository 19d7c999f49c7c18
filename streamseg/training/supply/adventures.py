"""Takes the acted dialogue out of the data files of two adventure games, as ordinary audio files."""

import struct
import wave
from collections.abc import Iterator
from pathlib import Path

RATE = 11_025


def unpack_dialogue(tree: Path) -> None:
    """Write the lines that lie under `tree`, if it holds one of the games, to its folder `dialogue`."""
    for pattern, read in (("queen.1c", _queen), ("*.ALS", _drascula)):
        for path in sorted(tree.rglob(pattern)):
            (tree / "dialogue").mkdir(exist_ok=True)
            for name, content in read(path):
                if name.endswith(".mp3"):
                    (tree / "dialogue" / name).write_bytes(content)
                    continue
                with wave.open(str(tree / "dialogue" / name), "wb") as file:
                    file.setparams((1, 1, RATE, 0, "NONE", ""))
                    file.writeframes(content)


def _queen(path: Path) -> Iterator[tuple[str, bytes]]:
    """A table of names, offsets and sizes. The speech is MP3, and the effects have SSSS in their names."""
    content = path.read_bytes()
    (count,) = struct.unpack_from(">H", content, 13)
    for padded, _, start, size in struct.iter_unpack(">12sBII", content[15 : 15 + 21 * count]):
        name = padded.rstrip(b"\0").decode().upper()
        if name.endswith(".SB") and "SSSS" not in name:
            yield f"{name[:-3]}.mp3", content[start : start + size]


def _drascula(path: Path) -> Iterator[tuple[str, bytes]]:
    """One line a file. S and a number is an effect."""
    if not (path.stem.startswith("S") and path.stem[1:].isdigit()):
        yield f"{path.parent.name}-{path.stem}.wav", path.read_bytes()[64:-32]
