"""Where the outputs of a command go."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from streamseg.audio.find import Input, absolute
from streamseg.files import short_stem


def output_names(inputs: Sequence[Input], suffix: str) -> list[Path]:
    """A relative path for each input, no two alike even on a disk that ignores case.

    `x.mp3` gives `x` and the suffix. Namesakes keep their own suffixes, or the folders, that tell them apart.
    """
    places = [entry.place.with_stem(short_stem(entry.place)) for entry in inputs]
    for group in _namesakes(place.with_suffix("") for place in places):
        folders = [absolute(inputs[index].path).parent for index in group]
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


def _namesakes(paths: Iterable[Path]) -> list[list[int]]:
    groups = defaultdict(list)
    for index, path in enumerate(paths):
        groups[str(path).casefold()].append(index)
    return [group for group in groups.values() if len(group) > 1]
