"""Output files that appear whole or not at all, their names, and scratch files."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, takewhile
from pathlib import Path
from typing import IO

MAX_STEM_BYTES = 225


@contextmanager
def replacing(path: Path, *, synced: bool = True) -> Iterator[Path]:
    """Yield a path to write to. It takes the place of `path` if the block succeeds, and is removed otherwise."""
    if path.exists() and not path.is_file():  # A pipe or /dev/null must be written to, not replaced.
        yield path
        return
    path = path.resolve()
    make_folder(path.parent)
    partial = path.with_name(f".{os.urandom(6).hex()}.partial")
    try:
        yield partial
        if synced:
            sync(partial)  # Or a power cut could leave an empty file in place of both the old and the new.
        partial.replace(path)
        if synced:
            with suppress(OSError):  # Some network file systems cannot sync a folder.
                sync(path.parent)
    finally:
        partial.unlink(missing_ok=True)


def make_folder(folder: Path) -> None:
    """With its parents. pathlib would recurse, and give up at a depth that file systems allow."""
    for missing in reversed(list(takewhile(lambda each: not each.is_dir(), chain([folder], folder.parents)))):
        missing.mkdir(exist_ok=True)


def sync(path: Path) -> None:
    """Wait until a file, or the names in a folder, are on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def short_stem(path: Path) -> str:
    """The stem, cut if need be to leave room for what we add within the 255 bytes that a name may have."""
    stem = path.stem
    while len(os.fsencode(stem)) > MAX_STEM_BYTES:
        stem = stem[:-1]
    return stem


def scratch_file() -> IO[bytes]:
    """A nameless file for a child process to write to. In memory if possible, so that a full disk stops nothing."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("streamseg"), "w+b")
    return tempfile.TemporaryFile()
