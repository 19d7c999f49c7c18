"""One take of talk, music or noise: stems joined to any length, with a sound of their own, at a level of 1."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from streamseg.grid import HOP_SAMPLES, Bools, Floats
from streamseg.training.mixer import effects, music, noise, synthetic, talk
from streamseg.training.mixer.codecs import transcode
from streamseg.training.mixer.effects import chance, colour, gain, log_uniform, unit
from streamseg.training.mixer.library import Library
from streamseg.training.mixer.studio import Studio

SORTS: dict[str, Callable[[Studio, int], Floats]] = {
    "talk": talk.talk,
    "hall": partial(talk.talk, hall=True),
    "music": music.instrumental,
    "song": music.song,
    "singer": partial(music.solo, sung=True),
    "player": partial(music.solo, sung=False),
    "noise": noise.noise,
    "room": lambda studio, length: synthetic.room_tone(studio.rng, length),
    "line": lambda studio, length: synthetic.line(studio.rng, length),
}
"""Those that sound throughout."""
SPARSE_SORTS = {"words": talk.words, "events": noise.events}


class Take(NamedTuple):
    samples: Floats
    sounding: Bools
    """For each hop, whether it counts towards the label."""


def make_take(library: Library, rng: Generator, sort: str, hops: int) -> Take:
    studio = Studio(library, rng)
    if sort in SPARSE_SORTS:
        samples, sounding = SPARSE_SORTS[sort](studio, hops)
    else:
        samples, sounding = SORTS[sort](studio, hops * HOP_SAMPLES), np.ones(hops, bool)
    return Take(unit(_worn(unit(samples), rng)) * samples.std(), sounding)


def _worn(samples: Floats, rng: Generator) -> Floats:
    """Now and then through two-way radio or an old recording, and through a codec."""
    if rough := chance(rng, 0.08):
        samples = samples + synthetic.hiss(rng, len(samples)) * gain(-rng.uniform(26, 50))
        samples = effects.saturate(colour(samples, effects.loudspeaker(rng)), rng, 0.4)
        samples = colour(samples, effects.band(rng.uniform(100, 350), log_uniform(rng, 2500, 6000), 6))
    return transcode(unit(samples) * gain(-24), rng) if chance(rng, 0.4 if rough else 0.12) else samples
