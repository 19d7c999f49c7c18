"""One take of talk, music or noise: stems joined to any length, with a sound of their own, at a level of 1."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from streamseg.grid import HOP_SAMPLES, SAMPLE_RATE, Bools, Floats
from streamseg.training.mixer import effects, synthetic
from streamseg.training.mixer.beats import make_beat
from streamseg.training.mixer.effects import band, chance, colour, compress, equaliser, gain, log_uniform, unit
from streamseg.training.mixer.library import Library

SHORTEST_WORD_HOPS = 11
"""A lone word's label lasts this long, so that it survives the engine's 1 s average."""

_FADE = np.linspace(0, 1, 160, dtype=np.float32)


class Takes:
    def __init__(self, library: Library, rng: Generator) -> None:
        self._library, self._rng = library, rng

    def talk(self, length: int, *, clean: bool, over_music: bool = False) -> Floats:
        """One or more speakers, from a studio, a room, a hall or a phone line."""
        rng = self._rng
        shelf = "clean speech" if clean else "speech"
        source = self._utterances(shelf, int(length * log_uniform(rng, 0.84, 1.17)), tight=chance(rng, 0.4))
        if chance(rng, 0.2):  # Others agree, laugh or talk across.
            moments = np.clip(4 * effects.wander(rng, len(source), rng.uniform(0.5, 2)) - rng.uniform(0, 3), 0, 1)
            others = self._utterances(shelf, len(source), tight=True) * gain(rng.uniform(-14, -1))
            source += others * effects.stretch(moments, len(source))
        # A hall would drown a bed, and teach that its own echo may be music.
        return self._microphone(source, length, hall=chance(rng, 0.01 if over_music else 0.16))

    def words(self, hops: int) -> tuple[Floats, Bools]:
        """Words and short phrases, seconds apart, and the hops that count as speech."""
        library, rng = self._library, self._rng
        source, spoken = np.zeros(hops * HOP_SAMPLES, np.float32), np.zeros(hops, bool)
        at = int(rng.uniform(0, 3) * SAMPLE_RATE)
        while at < len(source):
            if library.has("words") and chance(rng, 0.7):
                word = library.excerpt(library.group("words", rng), rng, 3 * SAMPLE_RATE)
            else:
                length = int(log_uniform(rng, 0.3, 3) * SAMPLE_RATE)
                word = library.excerpt(library.group("clean speech", rng), rng)[: length + SAMPLE_RATE // 10]
            _add(source, unit(word) * gain(rng.normal(0, 3)), at)
            middle, half = (at + len(word) / 2) / HOP_SAMPLES, max(SHORTEST_WORD_HOPS, len(word) / HOP_SAMPLES) / 2
            spoken[max(0, round(middle - half)) : round(middle + half)] = True
            at += len(word) + int(rng.uniform(1.8, 4.5) * SAMPLE_RATE)
        return self._microphone(source, len(source), plain=True) * np.float32(spoken.mean() ** 0.5), spoken

    def _microphone(self, source: Floats, length: int, *, hall: bool = False, plain: bool = False) -> Floats:
        """A sound in a studio, a room or a hall, or down a line. `plain` adds no room tone, and no echo."""
        rng = self._rng
        response = equaliser(rng, rng.uniform(1, 4.5)) + band(log_uniform(rng, 25, 150), 20_000, 2)
        if chance(rng, 0.3):  # A presenter close to the microphone.
            response += np.maximum(band(1, rng.uniform(120, 300), 2), -rng.uniform(3, 10))
        if phoned := chance(rng, 0.25 if plain else 0.12):
            response += (effects.telephone if chance(rng, 0.7) else effects.loudspeaker)(rng)
        room = None
        if hall:
            room = self._hall()
        elif chance(rng, 0.4):
            room = self._room(rng.uniform(-22, 3), log_uniform(rng, 0.12, 0.9))
        voice = colour(source, response, length=length, room=room)
        if not plain and chance(rng, 0.03):  # A public address system.
            voice = effects.echo(voice, rng.uniform(0.08, 0.4), rng.uniform(-16, -4))
        if not plain and chance(rng, 0.5):
            voice = unit(voice) + synthetic.room_tone(rng, length) * gain(-rng.uniform(23, 42))
        if chance(rng, 0.1):
            voice = effects.expand(voice, rng)
        if chance(rng, 0.65):
            voice = (effects.compress_bands if chance(rng, 0.25) else compress)(voice, rng, 20)
        return unit(effects.saturate(voice, rng) if chance(rng, 0.5 if phoned else 0.1) else voice)

    def solo(self, length: int, *, sung: bool) -> Floats:
        """One voice, a choir or one instrument, with no backing: in a dry room, a hall or the open air."""
        rng = self._rng
        shelf = "singing" if sung else "instrument"
        if not self._library.has(shelf):
            return self.music(length, sung=sung)
        source = self._looped(shelf, int(length * log_uniform(rng, 0.8, 1.25)))
        if sung and chance(rng, 0.14):
            source = self._choir(source)
        # Through the same microphones and rooms as talk, so that only the melody tells them apart.
        music = self._microphone(source, length, hall=chance(rng, 0.05), plain=chance(rng, 0.4))
        if chance(rng, 0.4):
            music += self.noise(length, alone=False) * gain(rng.uniform(-35, -9))
        return effects.unit_loudness(music)

    def music(self, length: int, *, sung: bool) -> Floats:
        rng = self._rng
        if not sung:
            shelf = "instrument" if self._library.has("instrument") and chance(rng, 0.06) else "music"
            music = self._instruments(shelf, length, beat=chance(rng, 0.08))
        elif self._library.has("songs") and chance(rng, 0.27):
            music = self._instruments("songs", length, beat=chance(rng, 0.04))
        elif chance(rng, 0.24) or not self._library.has("singing"):
            # Rap is told from talk by its backing, which is not ducked.
            beat, vocoded = chance(rng, 0.7), self._library.has("rap") and chance(rng, 0.35)
            lines = self._looped("rap", length) if vocoded else self._utterances("speech", length, tight=True)
            voice_db = rng.uniform(-9, 2) if beat else rng.uniform(-9, -2)
            music = self._instruments("music", length, beat=beat) + self._vocals(lines) * gain(voice_db)
        else:
            music = self._singers(length) * gain(rng.triangular(-9, 0, 10))
            shelf = "instrument" if self._library.has("instrument") and chance(rng, 0.15) else "music"
            music += self._instruments(shelf, length, beat=chance(rng, 0.12))
        if chance(rng, 0.5):
            music = compress(music, rng, 16)
        if chance(rng, 0.15):
            music = effects.saturate(music, rng)
        if chance(rng, 0.15):  # Tape, shellac or an audience.
            floor = synthetic.hiss(rng, length) if chance(rng, 0.6) else self._ambience(length)
            music = unit(music) + floor * gain(rng.uniform(-35, -12))
        return effects.unit_loudness(music)

    def noise(self, length: int, *, alone: bool) -> Floats:
        rng = self._rng
        kinds: dict[Callable[[int], Floats], float] = {
            self._ambience: 70,
            self._crowd: 9 if alone else 6,
            lambda n: synthetic.hiss(rng, n): 3 if alone else 1,
            lambda n: synthetic.hum(rng, n): 2 if alone else 1,
            lambda n: synthetic.tone(rng, n): 3 if alone else 0.5,
            lambda n: synthetic.motor(rng, n): 6 if alone else 4,
            lambda n: synthetic.whistle(rng, n): 2,
            lambda n: synthetic.howl(rng, n): 4,
            lambda n: synthetic.applause(rng, n): 2,
            lambda n: synthetic.room_tone(rng, n): 5,
            lambda n: synthetic.weather(rng, n): 3,
        }
        weights = np.array(list(kinds.values()))
        noise = list(kinds)[rng.choice(len(kinds), p=weights / weights.sum())](length)
        if chance(rng, 0.25):
            noise = noise + self._ambience(length) * gain(rng.uniform(-18, 0))
        if alone and chance(rng, 0.2):  # Or else that treatment would be a sign of a voice or an instrument.
            return self._microphone(noise, length, hall=chance(rng, 0.15))
        return unit(compress(noise, rng, 16) if chance(rng, 0.15) else noise)

    def _instruments(self, shelf: str, length: int, *, beat: bool) -> Floats:
        rng = self._rng
        source = self._looped(shelf, int(length * log_uniform(rng, 0.8, 1.25)))
        if beat:
            source = make_beat(source, 15 / rng.uniform(78, 125), len(source), rng)
        room = self._room(rng.uniform(-12, 4), rng.uniform(0.4, 2)) if chance(rng, 0.15) else None
        response = equaliser(rng, rng.uniform(1, 5)) + band(log_uniform(rng, 25, 70 if beat else 250), 20_000, 2)
        return unit(colour(source, response, length=length, room=room))

    def _singers(self, length: int) -> Floats:
        """A lead voice, and now and then a second."""
        rng = self._rng
        voices = np.zeros(length, np.float32)
        for level_db in (0, rng.uniform(-9, 0))[: 1 + chance(rng, 0.15)]:
            source = self._looped("singing", int(length * log_uniform(rng, 0.72, 1.25)))
            voices += self._vocals(source, length) * gain(level_db)
        return voices

    def _choir(self, source: Floats) -> Floats:
        """One singer many times over, each a little early or late, flat or sharp, and some a chord's note away."""
        rng, places = self._rng, np.arange(len(source))
        voices = np.zeros(len(source), np.float32)
        for _ in range(rng.integers(2, 6)):
            drift = effects.stretch(effects.wander(rng, len(source), 2), len(source)) * 60 + rng.uniform(0, 1500)
            speed = 2 ** (rng.choice((0, 0, 0, -5, -3, 4, 7)) / 12)
            voices += np.interp((places * speed + drift) % len(source), places, source)
        return colour(voices, equaliser(rng, 2), room=self._hall() if chance(rng, 0.6) else None)

    def _vocals(self, source: Floats, length: int | None = None) -> Floats:
        """A voice as records have it: bright, compressed, and with reverberation or echo."""
        rng = self._rng
        room = self._room(rng.uniform(-20, 0), rng.uniform(0.4, 2)) if chance(rng, 0.65) else None
        response = equaliser(rng, 3) + band(log_uniform(rng, 60, 350), 20_000, 2)
        voice = unit(colour(source, response, length=length, room=room))
        if chance(rng, 0.2):
            voice = effects.echo(voice, log_uniform(rng, 0.015, 0.4), rng.uniform(-12, -2))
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
        excited = chance(rng, 0.4)  # Faster and higher, in surges.
        longer = int(length * (rng.uniform(1.1, 1.7) if excited else 1))
        voices = np.sum([unit(self._utterances("speech", longer)) for _ in range(rng.integers(6, 14))], axis=0)
        response = equaliser(rng, 3) + band(80, log_uniform(rng, 1500, 8000), 1)
        crowd = colour(voices, response, length=length, room=self._room(rng.uniform(0, 12), rng.uniform(0.4, 1.8)))
        if excited:
            crowd = unit(crowd) + synthetic.applause(rng, length) * gain(rng.uniform(-25, 3))
            crowd *= effects.stretch(np.exp(effects.wander(rng, length, 0.6) * 0.6), length)
        return unit(crowd)

    def _hall(self) -> Floats:
        return self._room(self._rng.uniform(-2, 14), log_uniform(self._rng, 0.6, 4))

    def _room(self, wet_db: float, decay_s: float) -> Floats:
        library, rng = self._library, self._rng
        measured = library.excerpt(library.group("rir", rng), rng) if library.has("rir") and chance(rng, 0.5) else None
        return effects.room_response(rng, wet_db, decay_s, measured)

    def _utterances(self, shelf: str, length: int, *, tight: bool = False) -> Floats:
        """Sentences with pauses between them. Speakers take turns, and now and then cut in."""
        library, rng = self._library, self._rng
        speaker, turn_chance = library.group(shelf, rng), rng.choice((0, 0.2, 0.7))
        longest_pause_s = 0.1 if tight else rng.choice((0.05, 0.3, 0.7, 1.0))
        talk = np.zeros(length, np.float32)
        at = 0
        while at < length:
            sentence = unit(library.excerpt(speaker, rng)) * gain(rng.normal(0, 1.5))
            if at == 0 and chance(rng, 0.5):
                sentence = sentence[rng.integers(len(sentence) // 2) :]
            if tight and len(tightened := effects.tighten(sentence, rng)) > 2 * len(_FADE):
                sentence = tightened
            _add(talk, sentence, at)
            pause_s = rng.uniform(0 if tight else -0.15, longest_pause_s)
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
