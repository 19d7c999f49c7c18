"""Which files a command's inputs stand for."""

import os
from collections.abc import Callable, Container, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from streamseg.errors import InputError

MEDIA_SUFFIXES = frozenset(
    """.3g2 .3gp .aac .ac3 .adts .aif .aifc .aiff .alac .amr .ape .asf .au .avi .awb .bwf .caf .dff .dsf .dts .dv .eac3
    .ec3 .f4a .f4v .flac .flv .gsm .latm .loas .m2a .m2t .m2ts .m4a .m4b .m4r .m4v .mka .mkv .mlp .mov .mp1 .mp2 .mp3
    .mp4 .mpa .mpc .mpeg .mpg .mpga .mts .mxf .nist .nut .oga .ogg .ogv .oma .opus .ra .rf64 .rm .s48 .shn .snd
    .sph .spx .tak .thd .trp .ts .tta .vob .voc .w64 .wav .wave .weba .webm .wma .wmv .wtv .wv""".split()  # noqa: SIM905
)
"""What is taken from a folder. A file that is named as an input may have any name."""


class Input(NamedTuple):
    path: Path
    place: Path
    """Where it stands in the mirrored tree."""


def find_inputs(
    paths: Sequence[Path],
    on_error: Callable[[InputError], None],
    *,
    suffixes: Container[str] = MEDIA_SUFFIXES,
    kind: str = "audio or video files",
) -> list[Input]:
    """The named files, and those of one kind under the named folders, each once."""
    found: dict[Path, Input] = {}
    for path in paths:
        if os.path.isdir(path):  # noqa: PTH112  Unlike pathlib's, it never raises.
            top = Path(absolute(path).name if len(paths) > 1 else "")
            files = (file for file in _walk(path, on_error, ()) if file.suffix.lower() in suffixes)
            inputs = [Input(file, top / file.relative_to(path)) for file in files]
            if not inputs:
                on_error(InputError(f"{path}: no {kind} in this folder"))
        else:
            inputs = [Input(path, Path(path.name))]
        for entry in inputs:
            found.setdefault(absolute(entry.path), entry)
    return list(found.values())


def _walk(folder: Path, on_error: Callable[[InputError], None], above: tuple[Path, ...]) -> Iterator[Path]:
    """Links are followed, except into a loop. Hidden names, such as macOS's `._x.wav`, are left out, as are pipes."""
    try:
        if (real := folder.resolve()) in above:
            return
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        on_error(InputError(f"{folder}: {error.strerror}"))
        return
    for entry in entries:
        path = folder / entry.name
        if entry.name.startswith("."):
            continue
        if os.path.isdir(path):  # noqa: PTH112
            yield from _walk(path, on_error, (*above, real))
        elif entry.is_file(follow_symlinks=False) or entry.is_symlink():
            yield path


def absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100  A link keeps its own name, and `..` goes.
