"""Clips of the stretches that carry the wanted labels."""
