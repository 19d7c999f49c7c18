"""Stem manifests: CSV files that list single-source recordings (docs/training.md)."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from streamseg.errors import InputError
from streamseg.files import replacing
from streamseg.formats.tables import find_top, read_lines, read_rows

MANIFEST = "manifest.csv"
KINDS = ("speech", "words", "music", "instrument", "singing", "rap", "noise", "rir")
NEEDED_KINDS = ("speech", "music", "noise")
HOLD_OUT_EVERY = 10


@dataclass(frozen=True)
class Stem:
    path: Path
    kind: str
    group: str
    """The speaker, artist or recording."""
    held_out: bool = False
    sung: bool = False
    """Music that has a voice in it already."""
    licence: str = ""


def read_manifest(path: Path) -> list[Stem]:
    stems = []
    for place, row in _rows(path):
        kind, split = row.get("kind", "").lower(), row.get("split", "").lower()
        if kind not in KINDS:
            raise InputError(f"{place}: the kind {kind!r} is not one of {', '.join(KINDS)}")
        if split not in ("", "train", "dev"):
            raise InputError(f"{place}: the split {split!r} is neither train nor dev")
        audio = path.parent / row.get("path", "").replace("\\", "/")
        if not audio.is_file():
            raise InputError(f"{place}: there is no file {audio}")
        group = f"{row.get('set', '')}/{row.get('group') or row['path']}"
        sung = row.get("sung", "").lower() in ("yes", "y", "true", "1")
        stems.append(Stem(audio, kind, group, split == "dev", sung, row.get("licence", "")))
    return stems


def _rows(path: Path) -> Iterator[tuple[str, dict[str, str]]]:
    """Each filled row below the header, with its file and line."""
    lines = read_lines(path)
    if not (top := find_top(lines, _header)):
        raise InputError(f"{path}: a stem manifest is UTF-8 text with a header that names the columns path and kind")
    for place, cells in read_rows(path, lines, top.line_index + 1, top.separator):
        if not _header(cells):
            yield place, dict(zip(top.found, cells, strict=False))


def _header(cells: list[str]) -> list[str] | None:
    names = [cell.lower() for cell in cells]
    return names if {"path", "kind"} <= set(names) else None


def write_manifest(path: Path, stems: Iterable[Stem]) -> None:
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(("path", "kind", "group", "split", "sung", "licence"))
        for stem in stems:
            split, sung = "dev" if stem.held_out else "train", "yes" if stem.sung else "no"
            writer.writerow((stem.path.relative_to(path.parent), stem.kind, stem.group, split, sung, stem.licence))


def read_stems(manifests: Sequence[Path]) -> list[Stem]:
    stems = [stem for manifest in manifests for stem in _hold_out(read_manifest(manifest))]
    for kind in NEEDED_KINDS:
        if len({stem.held_out for stem in stems if stem.kind == kind}) < 2:
            names = ", ".join(map(str, manifests))
            raise InputError(f"{names}: {kind} is needed from two groups or more, to train on and to hold out")
    return stems


def _hold_out(stems: list[Stem]) -> list[Stem]:
    """A needed kind without `dev` rows has a tenth of its groups held out. Songs are too scarce for that."""
    for kind in NEEDED_KINDS:
        mine = [stem for stem in stems if stem.kind == kind]
        if not any(stem.held_out for stem in mine):
            groups = sorted({stem.group for stem in mine} - {stem.group for stem in mine if stem.sung})
            held = set(groups[1::HOLD_OUT_EVERY])
            stems = [replace(s, held_out=True) if s.kind == kind and s.group in held else s for s in stems]
    return stems
