"""What the shipped models must do with audio that none of them was trained on."""

import numpy as np
import pytest
from scipy.signal import fftconvolve

import streamseg
from streamseg.model import SHIPPED_FOLDER
from tests.support import CLIP, CLIP_LABELS, agreement, cells, ffmpeg, stem

SECONDS = np.arange(20 * 16_000) / 16_000
TRUTH = [
    {"type": "span", "end": float(end), "label": label}
    for _, end, label in map(str.split, CLIP_LABELS.read_text().splitlines())
]


def label(samples):
    return streamseg.segment(samples, sample_rate=16_000)


@pytest.mark.parametrize(("name", "least"), [("bdasvm", 0.95), ("ape", 0.9), ("bdasvm-classic", 0.55)])
def test_the_demo_clip_is_labelled_right(name, least):
    assert agreement(streamseg.segment(CLIP, model=name), TRUTH) >= least


@pytest.mark.parametrize("gain", [0.25, 4])
def test_twelve_decibels_change_few_labels(gain):
    assert agreement(label(stem("clip") * gain), label(stem("clip"))) >= 0.97


@pytest.mark.parametrize(
    "samples",
    [
        0.126 * np.sin(2 * np.pi * 1000 * SECONDS),
        0.05 * np.sin(2 * np.pi * 50 * SECONDS) + 0.02 * np.sin(2 * np.pi * 150 * SECONDS),
        np.random.default_rng(0).normal(0, 0.05, len(SECONDS)),
    ],
    ids=["line-up tone", "hum", "hiss"],
)
def test_a_dead_line_is_noise(samples):
    assert set(cells(label(samples))) == {"noise"}


@pytest.mark.parametrize(("pitch_hz", "period_s"), [(1000, 0.5), (2800, 0.25), (700, 0.8)])
def test_beeps_are_noise_and_not_music(pitch_hz, period_s):
    beeps = 0.1 * np.sin(2 * np.pi * pitch_hz * SECONDS) * (SECONDS % period_s < period_s / 2)
    assert set(cells(label(beeps + np.random.default_rng(0).normal(0, 0.002, len(SECONDS))))) == {"noise"}


@pytest.mark.parametrize(("decay_s", "wet_db"), [(1.5, 6), (3, 10)])
def test_the_echo_of_a_hall_is_not_music(decay_s, wet_db):
    times = SECONDS[decay_s > SECONDS]
    tail = np.random.default_rng(0).normal(size=len(times)) * 10 ** (-3 * times / decay_s) * (times > 0.02)
    dry = stem("speech")[: len(SECONDS)]
    heard = dry + fftconvolve(dry, tail / np.linalg.norm(tail))[: len(dry)] * 10 ** (wet_db / 20)
    labels = cells(label(heard * 0.05 / heard.std()))
    assert labels.count("speech") + labels.count("speech_noise") >= 0.95 * len(labels)


def test_a_telephone_line_changes_few_labels(tmp_path):
    ffmpeg("-i", CLIP, "-af", "highpass=300,lowpass=3400", "-ar", 8000, "-c:a", "pcm_alaw", line := tmp_path / "a.wav")
    assert agreement(streamseg.segment(line), streamseg.segment(CLIP)) >= 0.9


def test_they_are_small():
    assert sum(path.stat().st_size for path in SHIPPED_FOLDER.iterdir()) < 10e6


def test_words_that_stand_alone_are_each_cut_out():
    """Half-second pieces of speech, 5 s apart and 35 dB above a steady floor."""
    samples, starts_s = np.random.default_rng(0).normal(0, 0.0015, 32 * 16_000), range(3, 30, 5)
    halves = stem("speech")[: 30 * 16_000].reshape(-1, 8_000)
    for start_s, word in zip(starts_s, halves[np.argsort(-halves.std(axis=1))], strict=False):
        samples[start_s * 16_000 :][:8_000] += word * np.hanning(8_000) ** 0.3 * 0.085 / word.std()
    clips = streamseg.select(samples, sample_rate=16_000)
    assert len(clips) == len(starts_s)
    assert all(one.start < at + 0.25 < one.end < one.start + 3 for one, at in zip(clips, starts_s, strict=True))


def test_bangs_that_stand_alone_are_not_taken_for_words():
    rng = np.random.default_rng(0)
    samples, times = rng.normal(0, 0.0015, 84 * 16_000), SECONDS[:8_000]
    for start_s in range(3, 82, 4):
        ring = np.sin(2 * np.pi * rng.uniform(150, 2500, (6, 1)) * times).sum(axis=0) + rng.normal(size=len(times))
        samples[start_s * 16_000 :][:8_000] += 0.1 * ring * np.exp(-times / rng.uniform(0.03, 0.15))
    assert streamseg.select(samples, sample_rate=16_000) == []
