"""Synthetic singing, rap and chat, made from speech and music stems, because free recordings of them are scarce."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from streamseg.audio.file import read_samples
from streamseg.grid import SAMPLE_RATE, Floats
from streamseg.training.mixer.beats import make_beat
from streamseg.training.mixer.codecs import write_stem
from streamseg.training.mixer.effects import compress, gain, unit
from streamseg.training.mixer.library import trim
from streamseg.training.parallel import run_jobs
from streamseg.training.stems import MANIFEST, Stem, write_manifest
from streamseg.training.supply.voice import analyse, chat, rap, sing, synthesise

SOURCE_SAMPLES = 10 * SAMPLE_RATE
# Each sort of stem: its kind, how many are made for training, and over how many groups they are spread.
# Chat also keeps the encoder from taking the vocoder itself for a sign of singing.
SORTS = {
    "singing": ("singing", 360, 45),
    "rap": ("rap", 40, 1),
    "rap-track": ("music", 80, 1),
    "chat": ("speech", 640, 128),
}
HELD_OUT_SHARE = 0.08
FULL_SET_SPEAKERS = 200
"""Fewer speakers get fewer stems, in proportion."""


def make_song_stems(stems: Sequence[Stem], folder: Path, seed: int) -> Path:
    """Write the stems to `folder`, and return their manifest. Held-out sources only make held-out stems."""
    manifest = folder / MANIFEST
    if manifest.exists():
        return manifest
    rng = np.random.default_rng(seed)
    jobs = []
    share = min(1, len({stem.group for stem in stems if stem.kind == "speech"}) / FULL_SET_SPEAKERS)
    for held_out in (False, True):
        speakers: dict[str, list[Stem]] = {}
        for stem in stems:
            if stem.kind == "speech" and stem.held_out == held_out:
                speakers.setdefault(stem.group, []).append(stem)
        voices = list(speakers.values())
        weights = np.sqrt([len(voice) for voice in voices])
        tunes = [stem for stem in stems if stem.kind == "music" and stem.held_out == held_out and not stem.sung]
        for sort, (kind, count, groups) in SORTS.items():
            for index in range(round(count * share * (HELD_OUT_SHARE if held_out else 1))):
                name = f"{sort}-dev" if held_out else sort
                path, group = folder / name / f"{index:03}.opus", f"{name}-{index % groups}"
                made = Stem(path, kind, group, held_out, sort == "rap-track", "as its sources")
                voice = voices[rng.choice(len(voices), p=weights / weights.sum())]
                speech = [voice[at].path for at in rng.permutation(len(voice))[:8]]
                jobs.append((sort, made, speech, tunes[rng.integers(len(tunes))].path, rng.integers(1 << 32)))
    write_manifest(manifest, run_jobs("Making songs", _make, jobs))
    return manifest


def _make(sort: str, stem: Stem, speech: Sequence[Path], tune: Path, seed: int) -> Stem:
    if stem.path.exists():
        return stem
    rng = np.random.default_rng(seed)
    sixteenth_s = 15 / rng.uniform(82, 108)
    voice = analyse(_gather(speech))
    if sort == "chat":
        voice = chat(voice, rng)
    else:
        voice = sing(voice, rng) if sort == "singing" else rap(voice, rng, sixteenth_s)
    samples = synthesise(voice, rng)
    if sort == "rap-track":
        lead = unit(compress(samples, rng, 20)) * gain(rng.uniform(-7, 2))
        music = trim(read_samples(tune), "music")[0]
        samples = lead + make_beat(music[rng.integers(len(music) // 2) :], sixteenth_s, len(samples), rng)
    write_stem(stem.path, samples)
    return stem


def _gather(paths: Sequence[Path]) -> Floats:
    samples = np.zeros(0, np.float32)
    for path in paths:
        if len(samples) < SOURCE_SAMPLES:
            samples = np.append(samples, unit(trim(read_samples(path), "speech")[0]) * gain(-26))
    return np.resize(samples, SOURCE_SAMPLES)
