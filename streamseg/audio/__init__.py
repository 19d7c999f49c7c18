"""Decoding and conversion. Every input ends as `grid.Block`s: mono 16 kHz audio, or missing time."""
