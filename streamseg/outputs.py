"""The one rule for every file that a command writes.

What streamseg made from the same input, and nobody has edited since, is replaced. Anything else in the way is set aside
under a new name, except a timeline of something else: renaming would hide it from reports, so the output is refused.

A receipt, in a hidden folder beside each output, tells which is which. Without one, nothing is replaced.
"""

import filecmp
import hashlib
import json
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, Self, TextIO

from streamseg.audio.find import MEDIA_SUFFIXES, absolute
from streamseg.errors import InputError, UsageError
from streamseg.files import replacing
from streamseg.timeline.reader import MAX_LINE_CHARACTERS, salvage_records
from streamseg.timeline.records import Record, StartRecord

RECEIPTS = ".streamseg"
EDITED, OLD = "edited", "old"
"""The marks on the name of what is set aside: someone else made or changed it, or streamseg did for another job."""
_MAX_NAME_BYTES = 235


class InputState(NamedTuple):
    """An input at one moment. A pipe has no `size` or `mtime`, and is never the same input twice."""

    path: str
    size: int | None
    mtime: float | None

    @classmethod
    def of(cls, path: Path) -> Self:
        with suppress(OSError):
            status = path.stat()
            if stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode):
                return cls(os.path.realpath(path), status.st_size, status.st_mtime)
        return cls(str(path), None, None)

    def became(self, now: "InputState") -> bool:
        """Whether this earlier input is `now`: under another spelling of its path, with new content, or moved."""
        if self.size is None or now.size is None:
            return False
        if self.path == now.path:
            return True
        path = Path(self.path)
        looks_alike = self[1:] == now[1:] and path.name == Path(now.path).name
        # A timeline without a receipt has only the path as it was typed, from a working folder that is unknown.
        typed = None if path.is_absolute() else "/".join(["", *(part for part in path.parts if part != "..")])
        ends_alike = typed is not None and now.path.endswith(typed)
        try:
            return path.samefile(now.path) or (ends_alike and looks_alike)
        except OSError:
            return ends_alike or looks_alike


@dataclass(frozen=True)
class Receipt:
    inputs: list[InputState]
    sha256: str
    variant: str = ""
    job: dict[str, Any] = field(default_factory=dict)
    """Whatever the command needs in order to know its finished work again."""


class Output:
    """A file that a command is going to make from `inputs`. `say` is told of whatever is set aside.

    Outputs of one input that differ in `variant`, such as its speech and its music, do not replace each other.
    """

    def __init__(
        self, path: Path, inputs: Iterable[Path], say: Callable[[str], None], *, variant: str = "", audio: bool = False
    ) -> None:
        self.path, self._say, self._variant = path, say, variant
        self.inputs = [InputState.of(each) for each in inputs]
        self._real = Path(os.path.realpath(path))
        if any(each.path == str(self._real) for each in self.inputs):
            raise UsageError(f"{path} is an input, and would be overwritten")
        if not audio and path.suffix.lower() in MEDIA_SUFFIXES:
            raise UsageError(f"-o {path}: that is the name of a recording")

    def receipt(self) -> Receipt | None:
        """That of the last file which streamseg wrote here, if it was from these inputs and of this variant."""
        receipt = self._any_receipt()
        return receipt if receipt and receipt.variant == self._variant and self._takes_in(receipt.inputs) else None

    def is_unedited(self) -> bool:
        receipt = self._any_receipt()
        return receipt is not None and os.path.isfile(self._real) and receipt.sha256 == digest(self._real)  # noqa: PTH113

    def check(self) -> None:
        """Raise `InputError` if a timeline of something else is in the way. Call it before long work."""
        if (other := self._other_timeline()) is not None:
            raise InputError(f"{self.path}: holds the timeline of {other}; choose another -o, or remove that file")

    @contextmanager
    def writing(self, job: dict[str, Any] | None = None) -> Iterator[Path]:
        """Yield a path to write to. If the block succeeds, that file takes this one's place."""
        self.check()
        with errors_writing(self.path), replacing(self.path) as partial:
            yield partial
            if partial == self.path:  # A pipe or a device.
                return
            sha256 = digest(partial)
            if is_in_the_way(self._real, partial) and not (self.receipt() and self.is_unedited()):
                self._make_way()
        self.keep(Receipt(self.inputs, sha256, self._variant, job or {}))

    @contextmanager
    def text(self, job: dict[str, Any] | None = None) -> Iterator[TextIO]:
        with self.writing(job) as partial, partial.open("w", encoding="utf-8", newline="") as stream:
            yield stream

    def keep(self, receipt: Receipt) -> None:
        """It is not synced: a receipt that is lost only makes the next run more careful."""
        with suppress(OSError):
            self.private_path.parent.mkdir(exist_ok=True)
            self.private_path.write_text(json.dumps(asdict(receipt)))

    def retire(self) -> None:
        """Set the file aside, because its input has changed and no new one can be made."""
        self._set_aside(OLD, "is of an earlier state of its input")

    @property
    def private_path(self) -> Path:
        """The receipt's. With a suffix, it is a name for unfinished work."""
        return receipt_path(self._real.parent, Path(self._real.name))

    def _any_receipt(self) -> Receipt | None:
        try:
            fields = json.loads(self.private_path.read_bytes())
            return Receipt(**fields | {"inputs": [InputState(*each) for each in fields["inputs"]]})
        except (OSError, ValueError, TypeError, KeyError):
            return None

    def _takes_in(self, earlier: list[InputState]) -> bool:
        """Whether all the earlier inputs are still inputs. There may be more now, as when `*` matches a new day."""
        if len(earlier) == len(self.inputs) == 1:
            return earlier[0].became(self.inputs[0])
        return {each.path for each in earlier} <= {each.path for each in self.inputs if each.size is not None}

    def _other_timeline(self) -> str | None:
        if not is_timeline(self._real):
            return None
        receipt = self._any_receipt()
        if receipt and self.is_unedited():
            piped = any(each.size is None for each in receipt.inputs) and self.inputs[0].size is None
            return None if piped or self._takes_in(receipt.inputs) else receipt.inputs[0].path
        with self._real.open("rb") as lines:
            for number, record in enumerate(salvage_records(lines)):
                if (isinstance(record, StartRecord) or not number) and not self._is_own_run(record, receipt):
                    return record.source
        return None

    def _is_own_run(self, start: Record, receipt: Receipt | None) -> bool:
        if not isinstance(start, StartRecord) or start.size is None:
            return False
        if receipt and receipt.job.get("source") == start.source:
            return self._takes_in(receipt.inputs)
        return self._takes_in([InputState(start.source, start.size, start.mtime)])

    def _make_way(self) -> None:
        if not self.is_unedited():
            self._set_aside(EDITED, "was made or edited elsewhere" if self._any_receipt() else "was there before")
        else:  # Another pipe's timeline keeps its suffix, so that reports still find it.
            self._set_aside(OLD, "was made by another job", keep_suffix=is_timeline(self._real))

    def _set_aside(self, mark: str, reason: str, *, keep_suffix: bool = False) -> None:
        kept = set_aside(self._real, mark, keep_suffix=keep_suffix)
        self._say(f"{self.path}: {reason}, and is kept as {kept.name}")


def set_aside(path: Path, mark: str, *, keep_suffix: bool = False) -> Path:
    """Rename `x.txt` to `x.txt.edited-1`, or to the first such name that is free."""
    name, suffix = (path.stem, path.suffix) if keep_suffix else (path.name, "")
    name = os.fsencode(name)[:_MAX_NAME_BYTES].decode(errors="ignore")
    names = (path.with_name(f"{name}.{mark}-{number}{suffix}") for number in count(1))
    return path.rename(next(each for each in names if not os.path.lexists(each)))


def is_in_the_way(path: Path, new: Path) -> bool:
    """Whether anything would be lost if `new` took the place of `path`."""
    return path.is_file() and path.stat().st_size > 0 and not filecmp.cmp(path, new, shallow=False)


def is_timeline(path: Path) -> bool:
    """Whether the file begins with a record."""
    if not os.path.isfile(path):  # noqa: PTH113  Unlike pathlib's, it never raises.
        return False
    with errors_writing(path), path.open("rb") as file:
        first = next(salvage_records(file.read(MAX_LINE_CHARACTERS).lstrip().splitlines()[:1]), None)
    return first is not None and type(first) is not Record


def receipt_path(folder: Path, name: Path) -> Path:
    """Its name has no suffix, so that a search for timelines or audio does not find it."""
    return absolute(folder) / RECEIPTS / hashlib.sha256(bytes(name)).hexdigest()[:32]


def digest(path: Path) -> str:
    with errors_writing(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def errors_writing(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        if error.filename and not str(error.filename).endswith(".partial"):  # Another file, such as an input.
            raise InputError(f"{error.filename}: {error.strerror}") from None
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None
