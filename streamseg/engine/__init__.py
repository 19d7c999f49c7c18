"""Samples in, frozen events out. No I/O, no threads, no clocks."""

from streamseg.engine.engine import Engine, Stream

__all__ = ["Engine", "Stream"]
