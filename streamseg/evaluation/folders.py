"""Users' labelled audio: files with a label file beside each, or one folder for each class."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from streamseg.audio.find import find_inputs
from streamseg.errors import InputError
from streamseg.formats.labelfiles import Label, read_labels, spell
from streamseg.grid import HOPS_PER_S, Ints
from streamseg.timeline.labels import UNLABELLED

EDITED_SUFFIXES = (".txt", ".csv", ".tsv")
TIMELINE_SUFFIX = ".jsonl"
OVERHANG_S = 2.0
"""How far labels may run past the audio, since decoders disagree a little about its length."""

Warn = Callable[[object], None]


@dataclass(frozen=True)
class Labelled:
    audio: Path
    origin: Path
    """The label file, or the class's folder."""
    labels: Sequence[Label]

    def truth(self, names: Sequence[str], hops: int) -> Ints:
        """For each hop of the audio, an index into `names`, or `UNLABELLED`."""
        truth = np.full(hops, UNLABELLED)
        for start, end, name, place in self.labels:
            if hops / HOPS_PER_S + OVERHANG_S < end < np.inf:
                raise InputError(
                    f"{place}: a label ends at {end:.10g} s, but {self.audio.name} lasts {hops / HOPS_PER_S:.1f} s"
                )
            truth[round(start * HOPS_PER_S) : round(min(end * HOPS_PER_S, hops))] = names.index(name)
        return truth


def find_audio(paths: Sequence[Path]) -> list[Path]:
    def fail(error: InputError) -> None:
        raise error

    for path in paths:
        path.stat()
    return [entry.path for entry in find_inputs(paths, fail)]


def find_label_files(audio: Sequence[Path]) -> dict[Path, Path]:
    """`x.txt` or `x.mp3.txt` for `x.mp3`, in any case. An edited file counts before the timeline it was made from."""

    @cache
    def listing(folder: Path) -> dict[str, list[Path]]:
        by_stem = defaultdict(list)
        for path in sorted(folder.iterdir()):
            by_stem[path.stem.casefold()].append(path)
        return by_stem

    found = {}
    for path in audio:
        beside = listing(path.parent)[path.name.casefold()] or listing(path.parent)[path.stem.casefold()]
        edited = [file for file in beside if file.suffix.lower() in EDITED_SUFFIXES]
        if len(edited) > 1:
            raise InputError(f"{path}: both {edited[0].name} and {edited[1].name} could be its labels; keep one")
        if choices := edited or [file for file in beside if file.suffix.lower() == TIMELINE_SUFFIX]:
            found[path] = choices[0]
    return found


def with_label_files(audio: Sequence[Path], names: Sequence[str], warn: Warn) -> list[Labelled]:
    """Empty if none of the audio has a label file."""
    files = find_label_files(audio)
    if files and (rest := [path for path in audio if path not in files]):
        others = f" and {len(rest) - 1} more" if len(rest) > 1 else ""
        warn(f"{rest[0]}{others}: left out, with no label file such as {rest[0].stem}.txt beside it")
    return [Labelled(path, file, read_labels(file, names)) for path, file in files.items()]


def class_folders(folder: Path, audio: Sequence[Path], warn: Warn) -> dict[Path, list[Path]]:
    """The audio under each sub-folder of `folder`, which must have some."""
    classes = defaultdict(list)
    for path in audio:
        top, *below = path.relative_to(folder).parts or (".",)
        classes[folder / top if below else folder].append(path)
    loose = classes.pop(folder, [])
    if not classes:
        raise InputError(
            f"{folder}: found no labels; put a label file such as {loose[0].stem}.txt beside each audio file, "
            "or sort the audio into one folder for each class"
        )
    for other in sorted(set(folder.glob("[!.]*/")) - set(classes)):
        warn(f"{other}: left out, since it has no audio")
    if loose:
        warn(f"{folder}: left out {len(loose)} audio file(s) that are in no class's folder")
    return dict(classes)


def whole_files(classes: dict[Path, list[Path]], names: Sequence[str]) -> list[Labelled]:
    """Each file labelled from start to end with its folder's name, which must spell one of `names`."""
    labelled = []
    for folder, files in classes.items():
        label = Label(0, np.inf, spell(folder.name, names, str(folder)), str(folder))
        labelled += [Labelled(path, folder, [label]) for path in files]
    return labelled
