"""Which files a command's inputs stand for."""

import os
from collections.abc import Callable, Container, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from streamseg.audio.telephone import TELEPHONE_SUFFIXES
from streamseg.errors import InputError

MEDIA_SUFFIXES = frozenset(
    """.3g2 .3gp .aac .ac3 .adts .aif .aifc .aiff .alac .amr .ape .asf .au .avi .awb .bwf .caf .dff .dsf .dts .dv .eac3
    .ec3 .f4a .f4v .flac .flv .gxf .latm .loas .m2a .m2t .m2ts .m4a .m4b .m4r .m4v .mka .mkv .mlp .mov .mp1 .mp2 .mp3
    .mp4 .mpa .mpc .mpeg .mpg .mpga .mts .mxf .nist .nut .oga .ogg .ogv .oma .opus .ra .rf64 .rm .s48 .shn .snd
    .sph .spx .tak .thd .trp .ts .tta .vob .voc .w64 .wav .wave .weba .webm .wma .wmv .wtv .wv""".split()  # noqa: SIM905
).union(TELEPHONE_SUFFIXES)
"""What is taken from a folder. A file that is named as an input may have any name."""


class Input(NamedTuple):
    path: Path
    place: Path
    """Where it stands in the mirrored tree."""


def find_inputs(
    paths: Sequence[Path],
    on_error: Callable[[InputError], None],
    *,
    on_passed_over: Callable[[Path], None] = lambda _: None,
    suffixes: Container[str] = MEDIA_SUFFIXES,
    kind: str = "audio or video files",
) -> list[Input]:
    """The named files, and those of one kind under the named folders, each once."""
    found: dict[Path, Input] = {}
    others: dict[Path, Path] = {}
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112  Unlike pathlib's, it never raises.
            top = Path(absolute(path).name if len(paths) > 1 else "")
            inputs = []
            for file in _walk(path, on_error):
                if file.suffix.lower() in suffixes:
                    inputs.append(Input(file, top / file.relative_to(path)))
                else:
                    others[absolute(file)] = file
            if not inputs:
                on_error(InputError(f"{path}: no {kind} in this folder"))
        else:
            inputs = [Input(path, Path(path.name))]
        for entry in inputs:
            found.setdefault(absolute(entry.path), entry)
    for place, file in others.items():
        if place not in found:
            on_passed_over(file)
    return list(found.values())


def _walk(top: Path, on_error: Callable[[InputError], None]) -> Iterator[Path]:
    """Links are followed, except into a loop. Hidden names, such as macOS's `._x.wav`, are left out, as are pipes."""
    waiting: list[tuple[Path, bool, frozenset[tuple[int, int]]]] = [(top, True, frozenset())]
    while waiting:
        path, is_folder, above = waiting.pop()
        if not is_folder:
            yield path
            continue
        try:
            status = path.stat()
            if (identity := (status.st_dev, status.st_ino)) in above:
                continue
            entries = sorted(os.scandir(path), key=lambda entry: entry.name, reverse=True)
        except OSError as error:
            on_error(InputError(f"{path}: {error.strerror}"))
            continue
        above |= {identity}
        for entry in entries:
            is_folder = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
            if not entry.name.startswith(".") and (is_folder or entry.is_symlink() or entry.is_file()):
                waiting.append((path / entry.name, is_folder, above))


def absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100  A link keeps its own name, and `..` goes.
