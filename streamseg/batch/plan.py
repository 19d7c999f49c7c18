"""Which files a command's inputs stand for, and where their outputs go."""

import os
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from streamseg.errors import InputError

MAX_STEM_BYTES = 225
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
            top = Path(_absolute(path).name if len(paths) > 1 else "")
            files = (file for file in _walk(path, on_error, ()) if file.suffix.lower() in suffixes)
            inputs = [Input(file, top / file.relative_to(path)) for file in files]
            if not inputs:
                on_error(InputError(f"{path}: no {kind} in this folder"))
        else:
            inputs = [Input(path, Path(path.name))]
        for entry in inputs:
            found.setdefault(_absolute(entry.path), entry)
    return list(found.values())


def output_names(inputs: Sequence[Input], suffix: str) -> list[Path]:
    """A relative path for each input, no two alike even on a disk that ignores case.

    `x.mp3` gives `x` and the suffix. Namesakes keep their own suffixes, or the folders, that tell them apart.
    """
    places = [entry.place.with_stem(short_stem(entry.place)) for entry in inputs]
    for group in _namesakes(place.with_suffix("") for place in places):
        folders = [_absolute(inputs[index].path).parent for index in group]
        common = os.path.commonpath(folders)
        for index, folder in zip(group, folders, strict=True):
            places[index] = folder.relative_to(common) / places[index]
    names = [place.with_suffix(suffix) for place in places]
    for group in _namesakes(names):
        for index in group:
            names[index] = places[index].with_name(places[index].name + suffix)
    while groups := _namesakes(names):
        for group in groups:
            for number, index in enumerate(group[1:], 2):
                names[index] = names[index].with_stem(f"{names[index].stem}~{number}")
    return names


def short_stem(path: Path) -> str:
    """The stem, cut if need be to leave room for what we add within the 255 bytes that a name may have."""
    stem = path.stem
    while len(os.fsencode(stem)) > MAX_STEM_BYTES:
        stem = stem[:-1]
    return stem


def _namesakes(paths: Iterable[Path]) -> list[list[int]]:
    groups = defaultdict(list)
    for index, path in enumerate(paths):
        groups[str(path).casefold()].append(index)
    return [group for group in groups.values() if len(group) > 1]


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


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100  A link keeps its own name, and `..` goes.
