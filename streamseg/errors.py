"""The errors that users can cause. Each message is one line that names the cause."""

from collections.abc import Iterator
from contextlib import contextmanager


class StreamsegError(Exception):
    """The root of all our errors."""

    exit_status = 1


class InputError(StreamsegError):
    """Audio, a timeline or a label file cannot be used."""


class UsageError(StreamsegError):
    """An option or the configuration is wrong."""

    exit_status = 2


class ModelError(UsageError):
    """A model is missing, damaged, foreign or from a newer release."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into the command that installs the missing extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise UsageError(
            f'{error.name} is not installed; in the streamseg checkout, run: pip install ".[{extra}]"'
        ) from None
