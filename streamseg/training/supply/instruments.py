"""Lone instruments, duos and drummers: generated tunes, played by FluidSynth on every General MIDI instrument."""

import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import mido
import numpy as np
from numpy.random import Generator

from streamseg.errors import UsageError
from streamseg.grid import SAMPLE_RATE
from streamseg.training.mixer.codecs import write_stem
from streamseg.training.mixer.effects import chance, log_uniform
from streamseg.training.parallel import run_jobs
from streamseg.training.stems import Stem
from streamseg.training.supply.voice import SCALES

TUNE_S, REST_S = 14, 2
PROGRAMS = (*range(96), *range(104, 119))
"""Those between and beyond are sound effects."""
DRUMMERS = 24
DRUM_CHANNEL = 9
DRUM_SETS = ((36, 38, 42, 46), (41, 45, 48, 38), (60, 61, 62, 63, 64), (65, 66, 56, 75, 69), (35, 38, 51, 54), (38, 37))
MORE_SCALES = ((0, 1, 4, 5, 7, 8, 10), (0, 1, 5, 7, 8), (0, 2, 3, 6, 7, 8, 11))

Timed = tuple[float, mido.Message]


def make_instrument_stems(fonts: Sequence[Path], folder: Path, seed: int) -> list[Stem]:
    players = [*PROGRAMS, *[None] * DRUMMERS]
    jobs = [(font, players, folder / font.stem, (seed, index)) for index, font in enumerate(fonts)]
    return [stem for stems in run_jobs("Playing instruments", _play, jobs) for stem in stems]


def _play(font: Path, players: Sequence[int | None], folder: Path, seed: tuple[int, int]) -> list[Stem]:
    """All tunes in one run, since loading a sound font takes longer than playing one."""
    groups = [f"drums-{at % len(DRUM_SETS)}" if one is None else f"midi-{one // 4}" for at, one in enumerate(players)]
    stems = [
        Stem(folder / f"{at:03}.opus", "instrument", name, licence=f"as {font.name}") for at, name in enumerate(groups)
    ]
    if stems[-1].path.exists():
        return stems
    rng = np.random.default_rng(seed)
    events = [
        (index * (TUNE_S + REST_S) + at_s, message)
        for index, program in enumerate(players)
        for at_s, message in (_drums(index, rng) if program is None else _tune(program, rng))
    ]
    events.sort(key=lambda event: event[0])
    ticks = np.diff([0, *(round(at_s * 1000) for at_s, _ in events)]).tolist()
    track = mido.MidiTrack(message.copy(time=tick) for (_, message), tick in zip(events, ticks, strict=True))
    with tempfile.TemporaryDirectory() as scratch:
        score, sound = Path(scratch, "tunes.mid"), Path(scratch, "tunes.raw")
        mido.MidiFile(ticks_per_beat=500, tracks=[track]).save(score)
        options = f"-ni -R 0 -C 0 -r {SAMPLE_RATE} -T raw -O float -F".split()
        try:
            subprocess.run(["fluidsynth", *options, sound, font, score], check=True, capture_output=True)
        except (OSError, subprocess.CalledProcessError):
            raise UsageError("fluidsynth cannot be run; install it, or use --no-public") from None
        samples = np.fromfile(sound, np.float32).reshape(-1, 2).mean(axis=1)
    for index, stem in enumerate(stems):
        write_stem(stem.path, samples[index * (TUNE_S + REST_S) * SAMPLE_RATE :][: TUNE_S * SAMPLE_RATE])
    return stems


def _note(start_s: float, length_s: float, pitch: int, velocity: float, channel: int = 0) -> Iterator[Timed]:
    strike = mido.Message("note_on", channel=channel, note=int(pitch), velocity=int(np.clip(velocity, 25, 127)))
    yield start_s, strike
    yield min(start_s + length_s, TUNE_S), strike.copy(velocity=0)


def _tune(program: int, rng: Generator) -> Iterator[Timed]:
    """A melody that wanders over a scale in free or strict time, at times with chords, slides and vibrato."""
    yield 0, mido.Message("program_change", program=program)
    yield 0, mido.Message("control_change", control=1, value=int(rng.choice((0, 0, 30, 70))))
    scales = SCALES + MORE_SCALES
    scale = np.add.outer(12 * np.arange(-1, 2), scales[rng.integers(len(scales))]).ravel()
    key = rng.integers(36, 48) if program in (*range(32, 40), 42, 43, 57, 58, 67, 70) else rng.integers(52, 76)
    step_s, looseness = log_uniform(rng, 0.1, 0.45), rng.choice((0.01, 0.05, 0.25))
    chords, slides, held = rng.choice((0, 0, 0.3, 1)), rng.choice((0, 0, 0.4)), rng.choice((0.5, 0.95, 1.02, 1.02))
    at_s, degree = 0.01, len(scale) // 2
    while at_s < TUNE_S:
        length_s = step_s * rng.choice((1, 1, 1, 2, 2, 3, 4, 6)) * np.exp(rng.normal(0, looseness))
        degree = int(np.clip(degree + rng.choice((-4, -2, -1, -1, 0, 1, 1, 2, 3)), 4, len(scale) - 1))
        for below in (0, 2, 4) if chance(rng, chords) else (0,):
            yield from _note(at_s, length_s * held, key + scale[degree - below], rng.normal(85, 14))
        if chance(rng, slides):
            bend = rng.uniform(-8000, 8000)
            for share in np.linspace(0, 1, 12):
                yield at_s + share * min(length_s, 0.25), mido.Message("pitchwheel", pitch=int(bend * (1 - share)))
        at_s += length_s + step_s * 2 * chance(rng, 0.06)


def _drums(index: int, rng: Generator) -> Iterator[Timed]:
    """A bar that repeats, with a stroke added or left out here and there."""
    drums = DRUM_SETS[index % len(DRUM_SETS)]
    step_s, steps = rng.uniform(0.09, 0.2), rng.choice((8, 12, 16))
    odds = np.where(rng.random((steps, len(drums))) < rng.uniform(0.8, 1.6) / len(drums), 0.95, 0.03)
    accents = rng.normal(85, 18, steps)
    for step in range(1, int(TUNE_S / step_s)):
        for drum in np.compress(rng.random(len(drums)) < odds[step % steps], drums):
            velocity = accents[step % steps] + rng.normal(0, 8)
            yield from _note(step * step_s + rng.normal(0, 0.005), step_s / 2, drum, velocity, DRUM_CHANNEL)
