"""The colour of each label, from Okabe and Ito's palette, whose colours stay apart for colour-blind people."""

from collections.abc import Iterable
from itertools import cycle

from streamseg.timeline.labels import MUSIC, NOISE, SILENCE, SPEECH, SPEECH_MUSIC, SPEECH_NOISE

COLOURS = {
    SPEECH: "#0072b2",
    SPEECH_MUSIC: "#f0e442",
    SPEECH_NOISE: "#56b4e9",
    MUSIC: "#e69f00",
    NOISE: "#009e73",
    SILENCE: "#f2f2f2",
}
SPARE_COLOURS = ("#cc79a7", "#d55e00", "#7b5cd6", "#999999", "#8c6d31", "#a6e3c4", "#882255")
"""For the classes of users' own models."""


def colours_for(labels: Iterable[str]) -> dict[str, str]:
    """The usual labels first. No colour is used twice until all are taken."""
    present = set(labels)
    usual = {label: colour for label, colour in COLOURS.items() if label in present}
    free = [colour for label, colour in COLOURS.items() if label not in present and label != SILENCE]
    return usual | dict(zip(sorted(present - usual.keys()), cycle([*free, *SPARE_COLOURS])))
