"""Gathers the public audio that the shipped models learn from, beside the user's own stems."""

from functools import partial
from pathlib import Path

from streamseg.training.stems import MANIFEST, write_manifest
from streamseg.training.supply import debian, repositories
from streamseg.training.supply.instruments import make_instrument_stems
from streamseg.training.supply.picks import cut_picks


def gather_public_stems(folder: Path, seed: int) -> Path:
    """Download the sources into `folder`, cut the stems, and return their manifest. Finished work is kept."""
    manifest = folder / MANIFEST
    if not manifest.exists():
        fonts = [min(debian.unpack(name, folder).rglob("sf[23]/[!d]*.sf[23]")) for name in debian.SOUND_FONTS]
        stems = make_instrument_stems(fonts, folder / "instrument", seed)
        stems += cut_picks(debian.PICKS, partial(debian.unpack, folder=folder), folder)
        stems += cut_picks(repositories.PICKS, partial(repositories.check_out, folder=folder), folder)
        write_manifest(manifest, stems)
    return manifest
