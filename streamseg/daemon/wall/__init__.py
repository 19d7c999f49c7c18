"""The read-only page of the daemon, and the API behind it."""

from streamseg.daemon.wall.api import mount

__all__ = ["mount"]
