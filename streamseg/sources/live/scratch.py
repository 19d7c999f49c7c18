"""A nameless file for a child process to write to."""

import os
import tempfile
from typing import IO


def scratch_file() -> IO[bytes]:
    """In memory where the system can, because monitoring must go on when the disk is full."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("streamseg"), "w+b")
    return tempfile.TemporaryFile()
