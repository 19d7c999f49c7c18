"""Takes of speech."""

import numpy as np

from streamseg.grid import SAMPLE_RATE, Bools, Floats
from streamseg.training.mixer.effects import chance, gain, log_uniform, stretch, wander
from streamseg.training.mixer.studio import Studio


def talk(studio: Studio, length: int, *, hall: bool = False) -> Floats:
    """One or more speakers, from a studio, a room, a hall or a phone line."""
    rng = studio.rng
    shelf = "clean speech" if chance(rng, 0.96) else "speech"
    source = studio.utterances(shelf, int(length * log_uniform(rng, 0.82, 1.2)), tight=chance(rng, 0.35))
    if chance(rng, 0.18):  # Others agree, laugh or talk across.
        moments = np.clip(4 * wander(rng, len(source), rng.uniform(0.5, 2)) - rng.uniform(0, 3), 0, 1)
        others = studio.utterances(shelf, len(source), tight=True) * gain(rng.uniform(-14, -1))
        source += others * stretch(moments, len(source))
    return studio.microphone(source, length, hall=hall)


def words(studio: Studio, hops: int) -> tuple[Floats, Bools]:
    """Words and short phrases, seconds apart, and the hops that count as speech."""
    library, rng = studio.library, studio.rng

    def word() -> Floats:
        if library.has("words") and chance(rng, 0.6):
            return library.excerpt(library.group("words", rng), rng, 3 * SAMPLE_RATE)
        length = int(log_uniform(rng, 0.3, 3) * SAMPLE_RATE)
        return library.excerpt(library.group("clean speech", rng), rng)[: length + SAMPLE_RATE // 10]

    return studio.scattered(word, hops)
