"""A short labelled programme: scenes on a voice, a music and a noise track, sent down one broadcast chain."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.ndimage import uniform_filter1d

from streamseg.grid import HOP_SAMPLES, HOPS_PER_S, SAMPLE_RATE, Bools, Floats, Ints, hop_power
from streamseg.timeline.labels import CLASSES, MUSIC, NOISE, SILENCE, SPEECH, SPEECH_MUSIC, SPEECH_NOISE, WITH_SPEECH
from streamseg.training.mixer import effects, synthetic
from streamseg.training.mixer.codecs import transcode
from streamseg.training.mixer.effects import CONTROL_SAMPLES, chance, gain, log_uniform
from streamseg.training.mixer.library import Library
from streamseg.training.mixer.takes import Takes

PROGRAMME_HOPS = 20 * HOPS_PER_S
PROGRAMMES_PER_HOUR = 3600 * HOPS_PER_S // PROGRAMME_HOPS
SCENE_SHARES = {SPEECH: 0.2, SPEECH_MUSIC: 0.19, SPEECH_NOISE: 0.17, MUSIC: 0.27, NOISE: 0.15, SILENCE: 0.02}
SPARSE_SHARE = 0.06
"""Of programmes, those that are only words with long pauses."""
SOLO_SHARE = 0.35
"""Of music that nobody talks over, that which is one voice or one instrument."""
SOUNDS, TRACKS = 4, 3
VOICE, TUNE, AMBIENCE = range(TRACKS)
OFF_DB = -120.0
HEARD_DB = (-10.0, -28.0, -23.0)
"""For each track, the fader level above which it counts towards the label."""

_CONTROLS_PER_HOP = HOP_SAMPLES // CONTROL_SAMPLES


@dataclass(frozen=True)
class Programme:
    samples: Floats
    classes: Ints
    """Per hop, an index into `CLASSES`. Silence counts as noise: it is told apart by level."""
    sounds: Bools
    """Per hop: is there speech, music, noise, singing?"""
    shares: Floats
    """Per hop, each track's share of the sound."""


@dataclass(frozen=True)
class Scene:
    start_hop: int
    end_hop: int
    faders_db: tuple[float, float, float]
    carries_on: bool
    """Whether tracks that were playing in the scene before go on with the same take."""


def mix_programme(library: Library, rng: Generator) -> Programme:
    takes = Takes(library, rng)
    tracks = np.zeros((TRACKS, PROGRAMME_HOPS * HOP_SAMPLES), np.float32)
    sounds = np.zeros((PROGRAMME_HOPS, SOUNDS), bool)
    (_play_words if chance(rng, SPARSE_SHARE) else _play_scenes)(takes, tracks, sounds, rng)
    levels = np.sqrt(hop_power(tracks).T) + np.array([1e-7, 1e-7, 1e-3], np.float32)
    shares = levels / levels.sum(axis=1, keepdims=True)
    rough = chance(rng, 0.02 if (sounds[:, VOICE] & sounds[:, TUNE]).any() else 0.11)
    return Programme(_broadcast(tracks.sum(axis=0), rng, rough=rough), _classes(sounds), sounds, shares)


def _play_words(takes: Takes, tracks: Floats, sounds: Bools, rng: Generator) -> None:
    tracks[VOICE], sounds[:, VOICE] = takes.words(PROGRAMME_HOPS)
    noise_db, length = -rng.uniform(8, 60), tracks.shape[1]
    floor = takes.noise(length, alone=False) if chance(rng, 0.5) else synthetic.room_tone(rng, length)
    tracks[AMBIENCE] = floor * gain(noise_db)
    sounds[:, AMBIENCE] = ~sounds[:, VOICE] | (noise_db > HEARD_DB[AMBIENCE])


def _play_scenes(takes: Takes, tracks: Floats, sounds: Bools, rng: Generator) -> None:
    scenes = _plan(rng)
    for track in (VOICE, TUNE, AMBIENCE):
        for run in _runs(scenes, track):
            start, faders_db = _fader(run, track, rng)
            hops = slice(start, start + len(faders_db) // _CONTROLS_PER_HOP)
            length = len(faders_db) * CONTROL_SAMPLES
            where = slice(start * HOP_SAMPLES, start * HOP_SAMPLES + length)
            under_speech = any(scene.faders_db[VOICE] > OFF_DB for scene in run)
            heard = faders_db[_CONTROLS_PER_HOP // 2 :: _CONTROLS_PER_HOP] > HEARD_DB[track]
            if track == VOICE:
                over_music = any(scene.faders_db[TUNE] > OFF_DB for scene in run)
                take = takes.talk(length, clean=chance(rng, 0.93), over_music=over_music)
            elif track == TUNE:
                sung = chance(rng, 0.25 if under_speech else 0.66)
                take = (takes.solo if not under_speech and chance(rng, SOLO_SHARE) else takes.music)(length, sung=sung)
                sounds[hops, 3] |= heard & sung
                if under_speech and chance(rng, 0.15):
                    take = effects.duck(take, tracks[VOICE, where], rng)
            else:
                take = takes.noise(length, alone=not under_speech)
            tracks[track, where] += take * effects.stretch(10 ** (faders_db / 20), length)
            sounds[hops, track] |= heard
    tracks *= _scene_levels(scenes, rng)


def _plan(rng: Generator) -> list[Scene]:
    """Long steady scenes, or quick ones as in an advertising break."""
    shortest_s, longest_s = (1.5, 6) if chance(rng, 0.12) else (5, 20)
    scenes: list[Scene] = []
    start = 0
    while start < PROGRAMME_HOPS:
        length_s = rng.uniform(shortest_s, longest_s) * (1 if scenes else rng.uniform(0.3, 1))
        end = start + max(HOPS_PER_S, int(length_s * HOPS_PER_S))
        label = str(rng.choice(list(SCENE_SHARES), p=list(SCENE_SHARES.values())))
        if label == SILENCE:
            end = min(end, start + int(rng.integers(15, 50)))
        end = PROGRAMME_HOPS if end > PROGRAMME_HOPS - HOPS_PER_S else end
        scenes.append(Scene(start, end, _faders_db(label, rng), chance(rng, 0.25)))
        start = end
    return scenes


def _faders_db(label: str, rng: Generator) -> tuple[float, float, float]:
    music_db = 0.0 if label == MUSIC else OFF_DB
    noise_db = 0.0 if label == NOISE else OFF_DB
    if label == SPEECH_MUSIC:
        music_db = -rng.uniform(3, 25.5)
        if chance(rng, 0.2):
            noise_db = min(music_db + rng.uniform(-20, 2), -6)
    elif label == SPEECH_NOISE:
        noise_db = -rng.uniform(0, 20)
    elif label == SPEECH and chance(rng, 0.35):
        noise_db = -rng.uniform(27, 45)
    return (0.0 if label in WITH_SPEECH else OFF_DB), music_db, noise_db


def _runs(scenes: list[Scene], track: int) -> list[list[Scene]]:
    """The scenes in which a track plays, grouped by take."""
    runs: list[list[Scene]] = []
    for scene in scenes:
        if scene.faders_db[track] > OFF_DB:
            if not (scene.carries_on and runs and runs[-1][-1].end_hop == scene.start_hop):
                runs.append([])
            runs[-1].append(scene)
    return runs


def _fader(run: list[Scene], track: int, rng: Generator) -> tuple[int, Floats]:
    """The take's first hop, and its level in dB from there: ducked between scenes, and cut or faded at its ends."""
    lengths = [(scene.end_hop - scene.start_hop) * _CONTROLS_PER_HOP for scene in run]
    levels_db = np.repeat(np.array([scene.faders_db[track] for scene in run], np.float32), lengths)
    levels_db = uniform_filter1d(levels_db, int(rng.uniform(1, 10) * _CONTROLS_PER_HOP))
    if track != VOICE:
        for edge in (levels_db, levels_db[::-1]):
            if chance(rng, 0.12):
                fade = edge[: min(len(edge) // 2, int(rng.uniform(3, 20) * _CONTROLS_PER_HOP))]
                fade += 20 * np.log10(np.linspace(0.03, 1, len(fade)))
    return run[0].start_hop, levels_db


def _scene_levels(scenes: list[Scene], rng: Generator) -> Floats:
    levels_db = np.zeros(PROGRAMME_HOPS * _CONTROLS_PER_HOP, np.float32)
    for scene in scenes:
        if not scene.carries_on:
            levels_db[scene.start_hop * _CONTROLS_PER_HOP :] = rng.normal(0, 3.5)
    return effects.stretch(10 ** (levels_db / 20), PROGRAMME_HOPS * HOP_SAMPLES)


def _broadcast(samples: Floats, rng: Generator, *, rough: bool) -> Floats:
    """Station processing, the receiver's hiss, hum and bandwidth, any level, and a codec.

    A `rough` channel is two-way radio or an old recording.
    """
    if chance(rng, 0.35):
        samples = (effects.compress_bands if chance(rng, 0.4) else effects.compress)(samples, rng, 14)
    if chance(rng, 0.1):
        samples = effects.saturate(samples, rng)
    samples = effects.unit(samples)
    if chance(rng, 0.55):
        samples += synthetic.hiss(rng, len(samples)) * gain(-rng.uniform(26, 55))
    if chance(rng, 0.15):
        samples += (synthetic.hum if chance(rng, 0.8) else synthetic.tone)(rng, len(samples)) * gain(
            -rng.uniform(28, 50)
        )
    if rough:
        samples = effects.saturate(effects.colour(samples, effects.loudspeaker(rng)), rng, 0.4)
        samples = effects.colour(samples, effects.band(rng.uniform(100, 350), log_uniform(rng, 2500, 6000), 6))
    elif chance(rng, 0.1):
        samples = effects.colour(samples, effects.telephone(rng))
    elif chance(rng, 0.25):
        limits = effects.band(
            log_uniform(rng, 30, 200), rng.uniform(4000, SAMPLE_RATE / 2), int(rng.choice((3, 10, 40)))
        )
        samples = effects.colour(samples, limits + effects.equaliser(rng, 2))
    samples = np.clip(effects.unit(samples) * gain(rng.triangular(-48, -24, -9)), -1, 1)
    if chance(rng, 0.15):
        samples = transcode(samples, rng)
    return np.asarray(np.round(samples * 32768) / 32768, np.float32) if chance(rng, 0.5) else samples


def _classes(sounds: Bools) -> Ints:
    speech, music, noise = sounds[:, :3].T
    cases = {SPEECH_MUSIC: speech & music, SPEECH_NOISE: speech & noise, SPEECH: speech, MUSIC: music}
    return np.select(list(cases.values()), [CLASSES.index(label) for label in cases], CLASSES.index(NOISE))
