"""What all takes are made with: the library's stems, rooms and microphones."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from streamseg.grid import HOP_SAMPLES, SAMPLE_RATE, Bools, Floats
from streamseg.training.mixer import effects, synthetic
from streamseg.training.mixer.effects import band, chance, colour, compress, equaliser, gain, log_uniform, unit
from streamseg.training.mixer.library import Library

SHORTEST_SOUND_HOPS = 11
"""A lone word's label lasts this long, so that it survives the engine's 1 s average."""
_FADE = np.linspace(0, 1, 160, dtype=np.float32)


@dataclass(frozen=True)
class Studio:
    library: Library
    rng: Generator

    def microphone(self, source: Floats, length: int, *, hall: bool = False, plain: bool = False) -> Floats:
        """A sound in a studio, a room or a hall, or down a line. `plain` adds no room tone, and no echo."""
        rng = self.rng
        response = equaliser(rng, rng.uniform(1, 4.5)) + band(log_uniform(rng, 25, 150), 20_000, 2)
        if chance(rng, 0.3):  # A presenter close to the microphone.
            response += np.maximum(band(1, rng.uniform(120, 300), 2), -rng.uniform(3, 10))
        if phoned := chance(rng, 0.2 if plain else 0.1):
            response += (effects.telephone if chance(rng, 0.7) else effects.loudspeaker)(rng)
        room = None
        if hall:
            room = self.hall()
        elif chance(rng, 0.4):
            room = self.room(rng.uniform(-22, 3), log_uniform(rng, 0.12, 0.9))
        voice = colour(source, response, length=length, room=room)
        if not plain and chance(rng, 0.03):  # A public address system.
            voice = effects.echo(voice, rng.uniform(0.08, 0.4), rng.uniform(-16, -4))
        if not plain and chance(rng, 0.5):
            voice = unit(voice) + synthetic.room_tone(rng, length) * gain(-rng.uniform(25, 44))
        if chance(rng, 0.1):
            voice = effects.expand(voice, rng)
        if chance(rng, 0.65):
            voice = (effects.compress_bands if chance(rng, 0.25) else compress)(voice, rng, 20)
        return unit(effects.saturate(voice, rng) if chance(rng, 0.5 if phoned else 0.15) else voice)

    def hall(self) -> Floats:
        return self.room(self.rng.uniform(-2, 20), log_uniform(self.rng, 0.7, 7))

    def room(self, wet_db: float, decay_s: float) -> Floats:
        library, rng = self.library, self.rng
        measured = library.excerpt(library.group("rir", rng), rng) if library.has("rir") and chance(rng, 0.5) else None
        return effects.room_response(rng, wet_db, decay_s, measured)

    def utterances(self, shelf: str, length: int, *, tight: bool = False) -> Floats:
        """Sentences with pauses between them. Speakers take turns, and now and then cut in."""
        library, rng = self.library, self.rng
        speaker, turn_chance = library.group(shelf, rng), rng.choice((0, 0.2, 0.7))
        longest_pause_s = 0.1 if tight else rng.choice((0.05, 0.3, 0.7, 1.0))
        talk = np.zeros(length, np.float32)
        at = 0
        while at < length:
            sentence = unit(library.excerpt(speaker, rng, length + SAMPLE_RATE)) * gain(rng.normal(0, 1.5))
            if at == 0 and chance(rng, 0.5):
                sentence = sentence[rng.integers(len(sentence) // 2) :]
            if tight and len(tightened := effects.tighten(sentence, rng)) > 2 * len(_FADE):
                sentence = tightened
            lay(talk, sentence, at)
            pause_s = rng.uniform(0 if tight else -0.15, longest_pause_s)
            if chance(rng, max(turn_chance, 1 / len(speaker))):
                speaker, pause_s = library.group(shelf, rng), pause_s - 0.8 * chance(rng, 0.2)
            at += max(len(sentence) // 2, len(sentence) + int(pause_s * SAMPLE_RATE))
        return talk

    def scattered(self, pick: Callable[[], Floats], hops: int) -> tuple[Floats, Bools]:
        """Short sounds, seconds apart and each at a level of 1, and the hops in which they count."""
        rng = self.rng
        source, sounding = np.zeros(hops * HOP_SAMPLES, np.float32), np.zeros(hops, bool)
        at = int(rng.uniform(0, 3) * SAMPLE_RATE)
        while at < len(source):
            lay(source, sound := unit(pick()) * gain(rng.normal(0, 3)), at)
            middle = (at + len(sound) / 2) / HOP_SAMPLES
            half = max(SHORTEST_SOUND_HOPS, len(sound) / HOP_SAMPLES) / 2
            sounding[max(0, round(middle - half)) : round(middle + half)] = True
            at += len(sound) + int(rng.uniform(1.8, 4.5) * SAMPLE_RATE)
        return self.microphone(source, len(source), plain=True) * np.float32(sounding.mean() ** 0.5), sounding

    def looped(self, shelf: str, length: int, pause_s: float = 0) -> Floats:
        """Excerpts of one group, end to end."""
        library, rng = self.library, self.rng
        group = library.group(shelf, rng)
        samples = np.zeros(length, np.float32)
        at = 0
        while at < length:
            piece = library.excerpt(group, rng, length + len(_FADE))
            lay(samples, unit(piece) * gain(rng.normal(0, 2)), at)
            at += len(piece) - len(_FADE) + int(rng.uniform(0, pause_s) * SAMPLE_RATE)
        return samples


def lay(target: Floats, piece: Floats, at: int) -> None:
    """Add a piece with no click at either end."""
    piece[: len(_FADE)] *= _FADE
    piece[-len(_FADE) :] *= _FADE[::-1]
    target[at : at + len(piece)] += piece[: len(target) - at]
