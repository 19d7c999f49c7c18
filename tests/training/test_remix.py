"""Mixing in the mel bands must give what mixing the audio would."""

import numpy as np
import pytest

from streamseg.features.frames import POWER_FLOOR
from streamseg.grid import HOP_SAMPLES
from streamseg.timeline.labels import CLASSES
from streamseg.training.encoder import remix
from streamseg.training.encoder.shards import LOG_STEP, TAKE_HOPS, TAKES_PER_HOUR, Stock, log_bands
from streamseg.training.mixer import effects
from streamseg.training.mixer.plan import AMBIENCE, TUNE, VOICE
from streamseg.training.mixer.station import Station
from tests.support import stem

BANDS = {VOICE: 20, TUNE: 35, AMBIENCE: 50}
TRACK_OF = {"talk": VOICE, "hall": VOICE, "words": VOICE, "noise": AMBIENCE, "room": AMBIENCE, "events": AMBIENCE}


@pytest.fixture
def remixer():
    """Each track's takes sound in bands of their own, and the line is silent."""
    sorts = np.repeat(list(TAKES_PER_HOUR), 4)
    levels = np.zeros((len(sorts), 4 * TAKE_HOPS, 96), np.uint8)
    for take, sort in zip(levels, sorts, strict=True):
        band = BANDS[TRACK_OF.get(sort, TUNE)]
        take[:, band - 4 : band + 5] = 0 if sort == "line" else 150
    return remix.Remixer(Stock(levels, np.ones((len(sorts), TAKE_HOPS), bool), sorts))


def test_what_is_labelled_is_there_and_what_is_not_is_faint(remixer):
    remixer._leak *= 0  # So that each track keeps to its own bands.
    rng = np.random.default_rng(0)
    examples = [remixer.example(100, rng)[0] for _ in range(150)]
    sounds, classes = (np.concatenate([getattr(one, name) for one in examples]) for name in ("sounds", "classes"))
    log_mel = np.concatenate([one.log_mel[2::4] for one in examples])
    assert np.bincount(classes, minlength=len(CLASSES)).min() > 0.08 * len(classes)
    sounding = {track: log_mel[:, band] > np.log(POWER_FLOOR) + 10 * LOG_STEP for track, band in BANDS.items()}
    for track in BANDS:
        assert sounding[track][sounds[:, track]].mean() > 0.99
    assert sounding[VOICE][~sounds[:, VOICE]].mean() < 0.03
    under_db = (log_mel[:, BANDS[VOICE]] - log_mel[:, BANDS[TUNE]]) * 10 / np.log(10)
    faint = sounds[:, VOICE] & (under_db > 18)
    assert (sounding[TUNE] & ~faint)[~sounds[:, TUNE]].mean() < 0.03
    assert (sounding[TUNE] & faint)[~sounds[:, TUNE]].mean() > 0.01, "plain speech may have a very faint bed"


def test_two_sounds_add_with_the_level_and_the_roughness_of_real_ones(remixer):
    speech, noise = stem("speech")[: 100 * HOP_SAMPLES], np.random.default_rng(1).normal(0, 1, 100 * HOP_SAMPLES)
    noise = (noise * speech.std() / 3).astype(np.float32)
    mixed, plain = np.exp(log_bands(speech)), np.exp(log_bands(speech)) + np.exp(log_bands(noise))
    remixer._add(mixed, np.exp(log_bands(noise) / 2), np.random.default_rng(0))
    ours, real = np.log(mixed / plain), log_bands(speech + noise) - np.log(plain)
    assert ours.mean() == pytest.approx(real.mean(), abs=0.03)
    assert ours.std() == pytest.approx(real.std(), rel=0.15)


def test_a_telephone_line_leaves_no_more_of_the_treble_than_a_real_filter(remixer, monkeypatch):
    """Or the encoder listens there for backgrounds, and misses them on real lines."""
    response_db, treble = effects.band(300, 3600, 50), slice(80, None)
    monkeypatch.setattr(remix, "draw_station", lambda rng: Station(0, 0, response_db, -24))
    samples = stem("speech")[: 100 * HOP_SAMPLES] + 0.3 * stem("noise")[: 100 * HOP_SAMPLES]
    power = np.exp(log_bands(samples))
    brighter = power.copy()
    brighter[:, 85:] *= 100
    ours, other = (np.log(remixer._broadcast(one, np.random.default_rng(0)) + POWER_FLOOR) for one in (power, brighter))
    np.testing.assert_allclose(ours, other, atol=0.05)
    real = log_bands(effects.unit(effects.colour(samples, response_db)) * effects.gain(-24))
    assert ours[:, treble].mean() == pytest.approx(real[:, treble].mean(), abs=0.4)


def test_takes_that_go_wrong_are_drawn_more_often(remixer):
    rng = np.random.default_rng(0)
    for _ in range(20):
        remixer.learn([0], 5.0)
        remixer.learn([1, 2, 3], 0.0)
    counts = np.bincount([row for _ in range(400) for row in remixer.example(20, rng)[1]])
    assert counts[0] > 2.5 * counts[1:4].max() > 0
