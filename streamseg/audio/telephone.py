"""Telephone recordings without a header, whose suffix says what they hold."""

from typing import NamedTuple


class Headerless(NamedTuple):
    format: str
    """FFmpeg's name for it."""
    rate: int | None = None
    """None if the format has only one."""


_LINEAR_RATES = {12: 12_000, 16: 16_000, 24: 24_000, 32: 32_000, 44: 44_100, 48: 48_000, 96: 96_000, 192: 192_000}
TELEPHONE_SUFFIXES = {
    **dict.fromkeys((".ul", ".ulaw", ".ulw", ".mulaw"), Headerless("mulaw", 8_000)),
    **dict.fromkeys((".al", ".alaw", ".alw"), Headerless("alaw", 8_000)),
    **dict.fromkeys((".sln", ".slin"), Headerless("s16le", 8_000)),
    **{f".{name}{khz}": Headerless("s16le", rate) for name in ("sln", "slin") for khz, rate in _LINEAR_RATES.items()},
    ".g722": Headerless("g722"),
    ".g729": Headerless("g729"),
    ".gsm": Headerless("gsm"),
}
