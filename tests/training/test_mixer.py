import numpy as np
import pytest
from scipy.signal import correlate

from streamseg.grid import HOP_SAMPLES
from streamseg.timeline.labels import CLASSES
from streamseg.training.mixer import effects
from streamseg.training.mixer.codecs import transcode
from streamseg.training.mixer.library import Library, trim
from streamseg.training.mixer.plan import AMBIENCE, CONTROLS_PER_HOP, TRACKS, label, plan
from streamseg.training.mixer.programme import PROGRAMME_HOPS, mix_programme
from streamseg.training.mixer.takes import SORTS, SPARSE_SORTS, make_take
from streamseg.training.stems import read_stems
from tests.support import stem

SECONDS = np.arange(32_000, dtype=np.float32) / 16_000


@pytest.fixture(scope="module")
def library(manifest):
    return Library(read_stems([manifest]))


def test_programmes_are_sound_audio_with_every_class_in_fair_share(library):
    rng = np.random.default_rng(0)
    programmes = [mix_programme(library, rng) for _ in range(80)]
    for programme in programmes:
        assert programme.samples.shape == (PROGRAMME_HOPS * HOP_SAMPLES,)
        assert programme.samples.dtype == np.float32
        assert 0 < np.abs(programme.samples).max() < 2
    shares = np.bincount(np.concatenate([p.classes for p in programmes]), minlength=len(CLASSES)) / (
        80 * PROGRAMME_HOPS
    )
    assert shares.min() > 0.05


@pytest.mark.parametrize("sort", [*SORTS, *SPARSE_SORTS])
def test_every_sort_of_take_has_its_length_and_a_level_near_one(library, sort):
    rng = np.random.default_rng(0)
    for hops in (10, 11, 37, 60, 60, 140):
        take = make_take(library, rng, sort, hops)
        assert (take.samples.shape, take.samples.dtype) == ((hops * HOP_SAMPLES,), np.float32)
        assert take.samples.std() < 2.5
        assert take.samples.std() > 0.2 or not take.sounding.any()


def test_no_cues_of_one_track_overlap_and_all_lie_within_the_programme():
    rng = np.random.default_rng(0)
    for hops in rng.integers(20, 200, 300):
        playing = np.zeros((TRACKS, hops), int)
        for cue in plan(hops, rng):
            assert 0 <= cue.hops.start < cue.hops.stop <= hops
            assert len(cue.gains) == len(cue.heard) * CONTROLS_PER_HOP
            playing[cue.track, cue.hops] += cue.sort != "events"  # These lie on a floor of noise.
        assert playing.max() <= 1


def test_sounds_after_long_pauses_are_words_or_noise_and_singers_are_often_in_noise():
    rng = np.random.default_rng(0)
    plans = [plan(100, rng) for _ in range(1500)]

    def classes(sort):
        chosen = [cues for cues in plans if any(cue.sort == sort for cue in cues)]
        assert len(chosen) > 20
        return {CLASSES[at] for cues in chosen for at in label(100, cues, [cue.heard for cue in cues])[0]}

    assert classes("events") == {"noise"}
    assert classes("words") == {"speech", "speech_noise"}
    in_noise = [
        label(100, cues, [cue.heard for cue in cues])[1][cue.hops, AMBIENCE]
        for cues in plans
        for cue in cues
        if cue.sort == "singer"
    ]
    assert np.concatenate(in_noise).mean() > 0.25


def test_a_seed_decides_the_programme(library):
    one, same, other = (mix_programme(library, np.random.default_rng(seed)).samples for seed in (1, 1, 2))
    assert np.array_equal(one, same)
    assert not np.array_equal(one, other)


def test_codecs_damage_the_audio_but_keep_it_under_its_labels():
    samples, rng = stem("speech")[:48_000], np.random.default_rng(0)
    for _ in range(9):
        coded = transcode(samples, rng)
        assert abs(correlate(coded, samples).argmax() - len(samples) + 1) <= 2
        assert 0.001 < np.var(coded - samples) / samples.var() < 1


def test_colour_changes_speed_and_applies_the_response():
    two_tones = np.sin(2 * np.pi * 1000 * SECONDS) + np.sin(2 * np.pi * 5000 * SECONDS)
    spectrum = np.abs(np.fft.rfft(effects.colour(two_tones, effects.band(1, 2500, 8), length=25_600)))
    assert spectrum.argmax() * 16_000 / 25_600 == pytest.approx(1250, rel=0.02)
    assert spectrum[len(spectrum) // 2 :].max() < spectrum.max() / 100


def test_a_compressor_narrows_the_range():
    loud_then_soft = np.sin(2 * np.pi * 500 * SECONDS) * np.where(SECONDS < 1, 1, 0.05).astype(np.float32)
    compressed = effects.compress(loud_then_soft, np.random.default_rng(0), 20)
    assert compressed[4000:12_000].std() / compressed[-4000:].std() < 15


def test_trimming_removes_quiet_ends_and_long_pauses():
    second, pause = stem("music")[:16_000], np.zeros(48_000, np.float32)
    trimmed, _ = trim(np.concatenate((pause, second, pause, second, pause)), "music")
    assert 2 <= len(trimmed) / 16_000 < 3.2
