"""Which files of a public source are used, as what kind of stem, and the cutting of them."""

import re
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from streamseg.audio.file import read_file
from streamseg.errors import InputError
from streamseg.grid import SAMPLE_RATE, Audio
from streamseg.training.mixer.codecs import write_stem
from streamseg.training.parallel import run_jobs
from streamseg.training.stems import Stem

MUSIC_INTRO_S = 15
SHORTEST_S = {"speech": 1.5, "music": 12}
SUFFIXES = (".ogg", ".opus", ".wav", ".g722", ".mp3", ".flac", ".m4a")
IN_THE_TESTS = re.compile(r"demo-instruct|Orbital Elevator|ambience/river\.ogg")
EACH = r"([^/]+?)[_\d]*\.\w+$"
"""A pattern that groups files by their name, less its number."""


@dataclass(frozen=True)
class Pick:
    source: str
    """A Debian package or a repository."""
    kind: str
    wanted: str
    """A pattern for paths. Its group, if it has one, names the speaker or recording; else the source is one group."""
    unwanted: str = "$^"
    seconds: float = 60
    """How much of each file is used."""
    files: int = 1000
    sung: bool = False
    held_out: bool = False


def cut_picks(picks: Iterable[Pick], obtain: Callable[[str], Path], folder: Path) -> list[Stem]:
    """Cut stems into `folder`, from the files that `obtain` gives for each source. Finished work is kept."""
    jobs = [(pick, *found, folder) for pick in picks for found in _find(pick, obtain(pick.source))]
    return [stem for stem in run_jobs("Cutting stems", _cut, jobs) if stem]


def _find(pick: Pick, tree: Path) -> list[tuple[Path, str, str]]:
    """Each wanted file, with its path inside the source and its group."""
    found = []
    for path in sorted(tree.rglob("*")):
        name = f"/{path.relative_to(tree)}"
        match = path.suffix.lower() in SUFFIXES and not path.is_symlink() and re.search(pick.wanted, name)
        if match and not re.search(pick.unwanted, name) and not IN_THE_TESTS.search(name):
            found.append((path, name, "/".join((pick.source, *filter(None, match.groups())))))
    return found[:: -(-len(found) // pick.files)] if found else []


def _cut(pick: Pick, source: Path, name: str, group: str, folder: Path) -> Stem | None:
    path = folder / pick.kind / pick.source / f"{source.stem}-{zlib.crc32(name.encode()):08x}.opus"
    if not path.exists():
        length, intro = int(pick.seconds * SAMPLE_RATE), MUSIC_INTRO_S * SAMPLE_RATE * (pick.kind == "music")
        samples = np.zeros(0, np.float32)
        try:
            for block in read_file(source, block_s=10):
                samples = np.append(samples, block.samples) if isinstance(block, Audio) else samples
                if len(samples) >= intro + length:
                    break
        except InputError:
            return None
        if len(samples) < SHORTEST_S.get(pick.kind, 0.25) * SAMPLE_RATE:
            return None
        write_stem(path, samples[: intro + length][-length:])
    return Stem(path, pick.kind, group, pick.held_out, pick.sung, f"as {pick.source}")
