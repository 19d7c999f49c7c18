"""Takes of noise."""

import numpy as np

from streamseg.grid import SAMPLE_RATE, Bools, Floats
from streamseg.training.mixer import synthetic
from streamseg.training.mixer.effects import (
    CONTROL_SAMPLES,
    band,
    chance,
    colour,
    compress,
    draw,
    equaliser,
    gain,
    log_uniform,
    stretch,
    unit,
    wander,
)
from streamseg.training.mixer.studio import Studio, lay

SYNTHETIC = {
    synthetic.hiss: 2.0,
    synthetic.hum: 1.5,
    synthetic.tone: 1.5,
    synthetic.signals: 4.5,
    synthetic.motor: 5,
    synthetic.whistle: 2,
    synthetic.howl: 5,
    synthetic.applause: 1.5,
    synthetic.room_tone: 3,
    synthetic.weather: 2,
}


def noise(studio: Studio, length: int) -> Floats:
    rng = studio.rng
    samples = draw(rng, {_ambience: 60, _made: 27, _crowd: 7, _machine: 6})(studio, length)
    if chance(rng, 0.25):
        samples = samples + _ambience(studio, length) * gain(rng.uniform(-18, 0))
    if chance(rng, 0.2):  # Or else that treatment would be a sign of a voice or an instrument.
        return studio.microphone(samples, length, hall=chance(rng, 0.25))
    return unit(compress(samples, rng, 16) if chance(rng, 0.15) else samples)


def events(studio: Studio, hops: int) -> tuple[Floats, Bools]:
    """Barks and bangs, seconds apart. Without them, any sound after a long pause would be taken for a word."""
    library, rng = studio.library, studio.rng

    def event() -> Floats:
        sound = library.excerpt(library.group("noise", rng), rng, int(log_uniform(rng, 0.25, 2.5) * SAMPLE_RATE))
        return sound * np.hanning(len(sound)).astype(np.float32) ** log_uniform(rng, 0.03, 1)

    return studio.scattered(event, hops)


def _placed(studio: Studio, source: Floats, length: int) -> Floats:
    rng = studio.rng
    room = studio.room(rng.uniform(-12, 8), log_uniform(rng, 0.2, 4)) if chance(rng, 0.25) else None
    return unit(colour(source, equaliser(rng, rng.uniform(1, 6)), length=length, room=room))


def _ambience(studio: Studio, length: int) -> Floats:
    rng = studio.rng
    spread = 1.6 if chance(rng, 0.5) else 1.12
    source = studio.looped("noise", int(length * log_uniform(rng, 1 / spread, spread)), pause_s=rng.uniform(0, 0.5))
    return _placed(studio, source, length)


def _made(studio: Studio, length: int) -> Floats:
    source = draw(studio.rng, SYNTHETIC)(studio.rng, length)
    return _placed(studio, source, length) if chance(studio.rng, 0.7) else source


def _machine(studio: Studio, length: int) -> Floats:
    """Pumps, presses, wipers and purring: noise that comes round in a cycle, which is no beat."""
    rng = studio.rng
    period = log_uniform(rng, 0.03, 2.5) * SAMPLE_RATE
    source = studio.looped("noise", length)
    turns = np.cumsum(np.exp(wander(rng, length, 1) * log_uniform(rng, 0.002, 0.06))) * CONTROL_SAMPLES / period
    swell = np.interp(turns % 1, np.linspace(0, 1, knots := rng.integers(3, 12)), rng.normal(0, 1, knots))
    if period < 0.2 * SAMPLE_RATE or chance(rng, 0.4):
        return _placed(studio, source * stretch(np.exp(swell * rng.uniform(0.4, 1.5)), length), length)
    at, cycle, cycles = 0.0, source[: int(period)], np.zeros(length, np.float32)
    while at < length:
        lay(cycles, cycle * gain(rng.normal(0, 1)), int(at))
        at += period * rng.normal(1, 0.01)
    cycles *= stretch(np.exp(swell * rng.uniform(0, 1)), length)
    return _placed(studio, unit(cycles) + synthetic.motor(rng, length) * gain(rng.uniform(-25, 0)), length)


def _crowd(studio: Studio, length: int) -> Floats:
    rng = studio.rng
    excited = chance(rng, 0.35)  # Faster and higher, in surges.
    longer = int(length * (rng.uniform(1.1, 1.7) if excited else 1))
    voices = np.sum([unit(studio.utterances("speech", longer)) for _ in range(rng.integers(6, 14))], axis=0)
    response = equaliser(rng, 3) + band(80, log_uniform(rng, 1500, 8000), 1)
    crowd = colour(voices, response, length=length, room=studio.room(rng.uniform(0, 12), rng.uniform(0.4, 1.8)))
    if excited:
        crowd = unit(crowd) + synthetic.applause(rng, length) * gain(rng.uniform(-25, 3))
        crowd *= stretch(np.exp(wander(rng, length, 0.6) * 0.6), length)
    return unit(crowd)
