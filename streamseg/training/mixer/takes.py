"""One take of talk, music or noise: stems joined to any length and given a sound of their own. Each has an RMS of 1."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from streamseg.grid import SAMPLE_RATE, Floats
from streamseg.training.mixer import effects, synthetic
from streamseg.training.mixer.effects import band, chance, colour, compress, equaliser, gain, log_uniform, unit
from streamseg.training.mixer.library import Library

_FADE = np.linspace(0, 1, 160, dtype=np.float32)


class Takes:
    def __init__(self, library: Library, rng: Generator) -> None:
        self._library, self._rng = library, rng

    def talk(self, length: int, *, clean: bool) -> Floats:
        """One or more speakers, from a studio, a room or a phone line."""
        rng = self._rng
        source = self._utterances("clean speech" if clean else "speech", int(length * log_uniform(rng, 0.84, 1.17)))
        response = equaliser(rng, rng.uniform(1, 4.5)) + band(log_uniform(rng, 25, 150), 20_000, 2)
        if chance(rng, 0.3):  # A presenter close to the microphone.
            response += np.maximum(band(1, rng.uniform(120, 300), 2), -rng.uniform(3, 10))
        if phoned := chance(rng, 0.1):
            response += effects.telephone(rng)
        room = self._room(rng.uniform(-24, -3), log_uniform(rng, 0.12, 0.9)) if chance(rng, 0.3) else None
        voice = colour(source, response, length=length, room=room)
        if chance(rng, 0.1):
            voice = effects.expand(voice, rng)
        if chance(rng, 0.6):
            voice = (effects.compress_bands if chance(rng, 0.25) else compress)(voice, rng, 20)
        return unit(effects.saturate(voice, rng) if chance(rng, 0.5 if phoned else 0.1) else voice)

    def music(self, length: int, *, sung: bool) -> Floats:
        rng = self._rng
        if sung and self._library.has("songs") and chance(rng, 0.35):
            music = self._instruments("songs", length)
        else:
            music = self._instruments("music", length)
            if sung and self._library.has("singing"):
                rapped = self._library.has("rap") and chance(rng, 0.12)
                voice_db = rng.uniform(-7, 1) if rapped else rng.triangular(-9, 0, 10)
                voice = self._vocals("rap" if rapped else "singing", length)
                music = voice if not rapped and chance(rng, 0.04) else music + voice * gain(voice_db)
        if chance(rng, 0.5):
            music = compress(music, rng, 16)
        if chance(rng, 0.15):
            music = effects.saturate(music, rng)
        if chance(rng, 0.15):  # Tape, shellac or an audience.
            floor = synthetic.hiss(rng, length) if chance(rng, 0.6) else self._ambience(length)
            music = unit(music) + floor * gain(rng.uniform(-35, -12))
        return unit(music)

    def noise(self, length: int, *, alone: bool) -> Floats:
        rng = self._rng
        kinds: dict[Callable[[int], Floats], float] = {
            self._ambience: 75,
            self._crowd: 6,
            lambda n: synthetic.hiss(rng, n): 3 if alone else 1,
            lambda n: synthetic.hum(rng, n): 2 if alone else 1,
            lambda n: synthetic.tone(rng, n): 3 if alone else 0.5,
            lambda n: synthetic.motor(rng, n): 4,
            lambda n: synthetic.whistle(rng, n): 2,
            lambda n: synthetic.weather(rng, n): 3,
        }
        weights = np.array(list(kinds.values()))
        noise = list(kinds)[rng.choice(len(kinds), p=weights / weights.sum())](length)
        if chance(rng, 0.25):
            noise = noise + self._ambience(length) * gain(rng.uniform(-18, 0))
        return unit(compress(noise, rng, 16) if chance(rng, 0.15) else noise)

    def _instruments(self, shelf: str, length: int) -> Floats:
        rng = self._rng
        source = self._looped(shelf, int(length * log_uniform(rng, 0.8, 1.25)))
        room = self._room(rng.uniform(-12, 4), rng.uniform(0.4, 2)) if chance(rng, 0.15) else None
        response = equaliser(rng, rng.uniform(1, 5)) + band(log_uniform(rng, 25, 250), 20_000, 2)
        return unit(colour(source, response, length=length, room=room))

    def _vocals(self, shelf: str, length: int) -> Floats:
        """A lead voice as records have it: bright, compressed, and with reverberation, echo or harmony."""
        rng = self._rng
        source = self._looped(shelf, int(length * log_uniform(rng, 0.8, 1.2)))
        room = self._room(rng.uniform(-18, 0), rng.uniform(0.4, 2)) if chance(rng, 0.7) else None
        response = equaliser(rng, 3) + band(log_uniform(rng, 60, 350), 20_000, 2)
        voice = unit(colour(source, response, length=length, room=room))
        if chance(rng, 0.2):
            voice = effects.echo(voice, log_uniform(rng, 0.015, 0.4), rng.uniform(-12, -2))
        if shelf == "singing" and chance(rng, 0.15):
            voice = voice + unit(colour(self._looped(shelf, length), response, room=room)) * gain(rng.uniform(-9, 0))
        voice = compress(voice, rng, 20)
        return unit(effects.saturate(voice, rng) if chance(rng, 0.2) else voice)

    def _ambience(self, length: int) -> Floats:
        rng = self._rng
        spread = 1.6 if chance(rng, 0.5) else 1.12
        source = self._looped("noise", int(length * log_uniform(rng, 1 / spread, spread)), pause_s=rng.uniform(0, 0.5))
        room = self._room(rng.uniform(-12, 6), log_uniform(rng, 0.2, 2)) if chance(rng, 0.25) else None
        return unit(colour(source, equaliser(rng, rng.uniform(1, 6)), length=length, room=room))

    def _crowd(self, length: int) -> Floats:
        rng = self._rng
        voices = np.sum([unit(self._utterances("speech", length)) for _ in range(rng.integers(6, 14))], axis=0)
        response = equaliser(rng, 3) + band(80, log_uniform(rng, 1500, 8000), 1)
        return unit(colour(voices, response, room=self._room(rng.uniform(0, 12), rng.uniform(0.4, 1.8))))

    def _room(self, wet_db: float, decay_s: float) -> Floats:
        library, rng = self._library, self._rng
        measured = library.excerpt(library.group("rir", rng), rng) if library.has("rir") and chance(rng, 0.5) else None
        return effects.room_response(rng, wet_db, decay_s, measured)

    def _utterances(self, shelf: str, length: int) -> Floats:
        """Sentences with pauses between them. Speakers take turns, and now and then cut in."""
        library, rng = self._library, self._rng
        speaker, turn_chance = library.group(shelf, rng), rng.choice((0, 0.2, 0.7))
        longest_pause_s = rng.choice((0.05, 0.3, 0.7))
        talk = np.zeros(length, np.float32)
        at = 0
        while at < length:
            sentence = unit(library.excerpt(speaker, rng)) * gain(rng.normal(0, 1.5))
            if at == 0 and chance(rng, 0.5):
                sentence = sentence[rng.integers(len(sentence) // 2) :]
            _add(talk, sentence, at)
            pause_s = rng.uniform(-0.15, longest_pause_s)
            if chance(rng, max(turn_chance, 1 / len(speaker))):
                speaker, pause_s = library.group(shelf, rng), pause_s - 0.8 * chance(rng, 0.2)
            at += max(len(sentence) // 2, len(sentence) + int(pause_s * SAMPLE_RATE))
        return talk

    def _looped(self, shelf: str, length: int, pause_s: float = 0) -> Floats:
        """Excerpts of one group, end to end."""
        library, rng = self._library, self._rng
        group = library.group(shelf, rng)
        samples = np.zeros(length, np.float32)
        at = 0
        while at < length:
            piece = library.excerpt(group, rng, length + len(_FADE))
            _add(samples, unit(piece) * gain(rng.normal(0, 2)), at)
            at += len(piece) - len(_FADE) + int(rng.uniform(0, pause_s) * SAMPLE_RATE)
        return samples


def _add(target: Floats, piece: Floats, at: int) -> None:
    piece[: len(_FADE)] *= _FADE
    piece[-len(_FADE) :] *= _FADE[::-1]
    target[at : at + len(piece)] += piece[: len(target) - at]
