"""A programme's running order: which sort of take plays when, how loud, and what that is called."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.ndimage import uniform_filter1d

from streamseg.grid import HOP_SAMPLES, HOPS_PER_S, Bools, Floats, Ints
from streamseg.timeline.labels import CLASSES, MUSIC, NOISE, SILENCE, SPEECH, SPEECH_MUSIC, SPEECH_NOISE, WITH_SPEECH
from streamseg.training.mixer.effects import CONTROL_SAMPLES, chance, draw

SCENE_SHARES = {SPEECH: 0.2, SPEECH_MUSIC: 0.17, SPEECH_NOISE: 0.17, MUSIC: 0.27, NOISE: 0.17, SILENCE: 0.02}
SPARSE_SHARE = 0.07
"""Of programmes, those that are only words, or barks and bangs, with long pauses."""
MUSIC_ALONE = {"song": 0.45, "music": 0.22, "singer": 0.22, "player": 0.11}
MUSIC_IN_NOISE = {"song": 0.25, "music": 0.15, "singer": 0.5, "player": 0.1}
"""Half are singers, or else a voice in noise would be a sign of talk."""
MUSIC_UNDER_TALK = {"song": 0.25, "music": 0.75}
SOUNDS, TRACKS = 4, 3
VOICE, TUNE, AMBIENCE, SINGING = range(SOUNDS)
OFF_DB = -120.0
HEARD_DB = (-10.0, -28.0, -23.0)
"""For each track, the fader level above which it counts towards the label."""
CONTROLS_PER_HOP = HOP_SAMPLES // CONTROL_SAMPLES


@dataclass(frozen=True)
class Cue:
    track: int
    sort: str
    """One of `takes.SORTS` or `takes.SPARSE_SORTS`."""
    hops: slice
    gains: Floats
    """One for each `CONTROL_SAMPLES`."""
    heard: Bools
    """For each hop, whether the take counts towards the label."""


@dataclass(frozen=True)
class Scene:
    start_hop: int
    end_hop: int
    faders_db: tuple[float, float, float]
    carries_on: bool
    """Whether tracks that were playing in the scene before go on with the same take."""


def plan(hops: int, rng: Generator) -> list[Cue]:
    if chance(rng, SPARSE_SHARE):
        floor, floor_db = "noise" if chance(rng, 0.5) else "room", -rng.uniform(7, 60)
        controls = np.zeros(hops * CONTROLS_PER_HOP, np.float32)
        track, sort = (VOICE, "words") if chance(rng, 0.7) else (AMBIENCE, "events")
        return [_cue(track, sort, 0, controls, controls), _cue(AMBIENCE, floor, 0, controls + floor_db, controls)]
    scenes = _scenes(hops, rng)
    levels_db = np.zeros(hops * CONTROLS_PER_HOP, np.float32)
    for scene in scenes:
        if not scene.carries_on:
            levels_db[scene.start_hop * CONTROLS_PER_HOP :] = rng.normal(0, 4.5)
    return [
        _cue(track, _sort(run, track, rng), run[0].start_hop, _fader(run, track, rng), levels_db)
        for track in (VOICE, TUNE, AMBIENCE)
        for run in _runs(scenes, track)
    ]


def label(hops: int, cues: Sequence[Cue], sounding: Sequence[Bools]) -> tuple[Ints, Bools]:
    """For each hop, an index into `CLASSES`, and whether there is speech, music, noise and singing.

    `sounding` says in which hops each cue's take counts. Silence counts as noise: it is told apart by level.
    """
    sounds = np.zeros((hops, SOUNDS), bool)
    for cue, its_hops in zip(cues, sounding, strict=True):
        sounds[cue.hops, cue.track] |= cue.heard & its_hops
        sounds[cue.hops, SINGING] |= cue.heard & (cue.sort in ("song", "singer"))
    speech, music, noise = sounds[:, :TRACKS].T
    cases = {SPEECH_MUSIC: speech & music, SPEECH_NOISE: speech & noise, SPEECH: speech, MUSIC: music}
    return np.select(list(cases.values()), [CLASSES.index(name) for name in cases], CLASSES.index(NOISE)), sounds


def _cue(track: int, sort: str, start_hop: int, fader_db: Floats, levels_db: Floats) -> Cue:
    heard = fader_db[CONTROLS_PER_HOP // 2 :: CONTROLS_PER_HOP] > HEARD_DB[track]
    gains = 10 ** ((fader_db + levels_db[start_hop * CONTROLS_PER_HOP :][: len(fader_db)]) / 20)
    return Cue(track, sort, slice(start_hop, start_hop + len(heard)), gains, heard)


def _sort(run: list[Scene], track: int, rng: Generator) -> str:
    playing = np.max([scene.faders_db for scene in run], axis=0) > OFF_DB
    if track == VOICE:  # A hall would drown a bed, and teach that its own echo may be music.
        return "hall" if chance(rng, 0.01 if playing[TUNE] else 0.07 if playing[AMBIENCE] else 0.2) else "talk"
    if track == AMBIENCE:
        return "noise"
    return draw(rng, MUSIC_UNDER_TALK if playing[VOICE] else MUSIC_IN_NOISE if playing[AMBIENCE] else MUSIC_ALONE)


def _scenes(hops: int, rng: Generator) -> list[Scene]:
    """Long steady scenes, or quick ones as in an advertising break."""
    shortest_s, longest_s = (1.5, 6) if chance(rng, 0.12) else (5, 20)
    scenes: list[Scene] = []
    start = 0
    while start < hops:
        length_s = rng.uniform(shortest_s, longest_s) * (1 if scenes else rng.uniform(0.2, 1))
        end = start + max(HOPS_PER_S, int(length_s * HOPS_PER_S))
        name = draw(rng, SCENE_SHARES)
        if name == SILENCE:
            end = min(end, start + int(rng.integers(15, 50)))
        end = hops if end > hops - HOPS_PER_S else end
        scenes.append(Scene(start, end, _faders_db(name, rng), chance(rng, 0.25)))
        start = end
    return scenes


def _faders_db(name: str, rng: Generator) -> tuple[float, float, float]:
    music_db = 0.0 if name == MUSIC else OFF_DB
    noise_db = 0.0 if name == NOISE else OFF_DB
    if name == SPEECH_MUSIC:
        music_db = -rng.triangular(2, 13, 27)
        if chance(rng, 0.2):
            noise_db = min(music_db + rng.uniform(-20, 2), -6)
    elif name == SPEECH_NOISE:
        noise_db = -rng.uniform(0, 20)
    elif name == SPEECH and chance(rng, 0.25):
        noise_db = -rng.uniform(28, 45)
    elif name == SPEECH and chance(rng, 0.15):  # Or else the least hint of a tune would count.
        music_db = -rng.uniform(30, 42)
    elif name == MUSIC and chance(rng, 0.25):
        noise_db = -rng.uniform(3, 30)
    return (0.0 if name in WITH_SPEECH else OFF_DB), music_db, noise_db


def _runs(scenes: list[Scene], track: int) -> Iterator[list[Scene]]:
    """The scenes in which a track plays, grouped by take."""
    run: list[Scene] = []
    for scene in scenes:
        playing = scene.faders_db[track] > OFF_DB
        if run and not (playing and scene.carries_on):
            yield run
            run = []
        if playing:
            run.append(scene)
    if run:
        yield run


def _fader(run: list[Scene], track: int, rng: Generator) -> Floats:
    """A take's level in dB: ducked between scenes, and cut or faded at its ends."""
    lengths = [(scene.end_hop - scene.start_hop) * CONTROLS_PER_HOP for scene in run]
    levels_db: Floats = np.repeat(np.array([scene.faders_db[track] for scene in run], np.float32), lengths)
    levels_db = uniform_filter1d(levels_db, int(rng.uniform(1, 10) * CONTROLS_PER_HOP))
    if track != VOICE:
        for edge in (levels_db, levels_db[::-1]):
            if chance(rng, 0.12):
                fade = edge[: min(len(edge) // 2, int(rng.uniform(3, 20) * CONTROLS_PER_HOP))]
                fade += 20 * np.log10(np.linspace(0.03, 1, len(fade)))
    return levels_db
