"""The part of `cut` in a run: it puts each file's clips and manifest in place, and knows them again later."""

import json
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path
from typing import Any

from streamseg.audio.file import errors_naming
from streamseg.batch.job import FileJob
from streamseg.cutting.cutter import ClipFile, Cutter, LeftOut
from streamseg.cutting.finder import Clip
from streamseg.errors import InputError
from streamseg.files import sync
from streamseg.grid import SAMPLE_RATE
from streamseg.outputs import EDITED, InputState, Output, errors_writing, is_in_the_way, set_aside
from streamseg.text import json_line

MANIFEST_SUFFIX = ".manifest.jsonl"


class CutTask:
    """`target` is the joined file, or the manifest beside which the clips go."""

    def __init__(self, job: FileJob, target: Path, say: Callable[[str], None]) -> None:
        cutter = job.work
        assert isinstance(cutter, Cutter)
        self._piped = InputState.of(job.path).size is None
        if self._piped and not cutter.joined:  # Nothing that is there can be from this pipe.
            stem = target.name.removesuffix(MANIFEST_SUFFIX)
            target = _first_name(target.parent, stem, MANIFEST_SUFFIX, lambda path: not os.path.lexists(path))
        variant = json.dumps([sorted(cutter.rules.labels), job.options.channel, job.options.track])
        self.output = Output(target, [job.path], say, variant=variant, audio=True)
        self._cutter = replace(cutter, folder=self.output.private_path.with_suffix(".partial"))
        self.job, self._say = replace(job, work=self._cutter), say
        self._settings = {
            **asdict(replace(cutter.rules, labels=frozenset())),
            **asdict(cutter.encoding),
            "labels": sorted(cutter.rules.labels),
            "model_hash": job.model_hash,
            "silence_dbfs": job.options.silence_dbfs,
        }
        self.clip_count, self.clips_s, self.short_clips = 0, 0.0, 0
        self.has_cut = False

    def is_done(self) -> bool:
        with errors_naming(self.job.path):
            self.job.path.stat()
        self.clean_up()
        self.output.check()
        if self._cutter.joined:
            return False
        if not (receipt := self.output.receipt()):
            self._refuse_another_recording()
            return False
        return (
            receipt.job["settings"] == self._settings
            and receipt.inputs[0][1:] == self.output.inputs[0][1:]
            and self.output.is_unedited()
            and all(_stamp(self.output.path.parent / name) == stamp for name, stamp in receipt.job["clips"].items())
        )

    def finish(self, results: Iterable[ClipFile | LeftOut]) -> None:
        files = self._counting(results)
        with errors_writing(self.output.path):
            if self._cutter.joined:
                self._join(list(files))
            elif self._piped:
                self._list_as_they_come(files)
            else:
                self._replace_earlier(list(files))
        self.has_cut = True

    def give_up(self) -> None:
        shutil.rmtree(self._cutter.folder, ignore_errors=True)
        receipt = self.output.receipt()
        if receipt and receipt.inputs[0][1:] != self.output.inputs[0][1:] and self.output.path.is_file():
            self.output.retire()

    def clean_up(self) -> None:
        """Remove unfinished clips, a killed run's too."""
        shutil.rmtree(self._cutter.folder, ignore_errors=True)
        with suppress(OSError):
            self._cutter.folder.parent.rmdir()

    def _counting(self, results: Iterable[ClipFile | LeftOut]) -> Iterator[ClipFile]:
        for result in results:
            if isinstance(result, ClipFile):
                self.clip_count += 1
                self.clips_s += result.clip.duration
                yield result
                continue
            self.short_clips = result.short_clips
            if result.damaged_s:
                self._say(f"{self.job.path}: warning: {result.damaged_s:.2f} s of audio is damaged, and is in no clip")

    def _join(self, files: list[ClipFile]) -> None:
        if not files:
            self.give_up()
            return
        with self.output.writing() as partial:
            shutil.move(files[0].path, partial)
        offset = 0
        for clip, _ in files:
            sys.stdout.write(json_line(self._row(clip, str(self.output.path)) | {"offset": offset / SAMPLE_RATE}))
            offset += clip.end_sample - clip.start_sample

    def _list_as_they_come(self, files: Iterable[ClipFile]) -> None:
        """A pipe may never end, and cannot be read again."""
        for file in files:
            path = self._place(file, {})[0]
            with self.output.path.open("a") as manifest:
                manifest.write(json_line(self._row(file.clip, path.name)))
        self.output.path.touch()

    def _replace_earlier(self, files: list[ClipFile]) -> None:
        receipt, folder = self.output.receipt(), self.output.path.parent
        earlier: dict[str, list[int]] = receipt.job["clips"] if receipt else {}
        placed = [self._place(file, earlier) for file in files]
        ours = {path.name: _stamp(path) for path, is_ours in placed if is_ours}
        still_listed = not self.output.is_unedited()  # An edited manifest is set aside, and needs its clips.
        with self.output.text({"settings": self._settings, "clips": ours}) as manifest:
            for file, (path, _) in zip(files, placed, strict=True):
                manifest.write(json_line(self._row(file.clip, path.name)))
        for name in () if still_listed else earlier.keys() - ours.keys():
            if _stamp(folder / name) == earlier[name]:
                (folder / name).unlink()

    def _place(self, file: ClipFile, earlier: dict[str, list[int]]) -> tuple[Path, bool]:
        """Where the clip now is, and whether a later cut may remove it. Another manifest's clips keep their names."""
        stem = self.output.path.name.removesuffix(MANIFEST_SUFFIX)
        path = _first_name(
            self.output.path.parent,
            f"{stem}_{round(file.clip.start * 1000):08}-{round(file.clip.end * 1000):08}",
            f".{self._cutter.encoding.kind}",
            lambda path: path.name in earlier or not is_in_the_way(path, file.path),
        )
        is_ours = path.name in earlier or not path.exists()
        if path.name in earlier and _stamp(path) != earlier[path.name] and is_in_the_way(path, file.path):
            self._say(f"{path}: was edited, and is kept as {set_aside(path, EDITED).name}")
        sync(file.path)
        return file.path.replace(path), is_ours

    def _row(self, clip: Clip, name: str) -> dict[str, Any]:
        times = {"duration": clip.duration, "start": clip.start, "end": clip.end}
        return {"audio_filepath": name, **times, "labels": clip.labels, "source": self.output.inputs[0].path}

    def _refuse_another_recording(self) -> None:
        with (
            suppress(OSError, ValueError, TypeError, KeyError),
            self.output.path.open(encoding="utf-8-sig") as manifest,
        ):
            if (source := json.loads(manifest.readline())["source"]) != self.output.inputs[0].path:
                raise InputError(f"{self.output.path}: lists the clips of {source}; choose another folder")


def _first_name(folder: Path, stem: str, suffix: str, is_free: Callable[[Path], bool]) -> Path:
    names = (folder / f"{stem}{f'~{number}' if number > 1 else ''}{suffix}" for number in count(1))
    return next(filter(is_free, names))


def _stamp(path: Path) -> list[int] | None:
    """It stands in for a digest, which for hours of clips would take long."""
    with suppress(OSError):
        status = path.stat()
        return [status.st_size, status.st_mtime_ns]
    return None
