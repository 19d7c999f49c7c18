import random

import numpy as np
import pytest

from streamseg.audio.file import read_samples
from streamseg.daemon.alarms.rules import Alarms, Rule
from streamseg.daemon.alarms.waveform import WaveformChecks
from streamseg.grid import Audio
from tests.support import ffmpeg, stem

RULES = {"stuck": Rule({"stuck": 20}, 5), "clipping": Rule({"clipping": 15}, 5)}
RATE = 16_000


def faults(*parts, block=3200):
    """Of audio with a gap of 3 s between its parts."""
    random.seed(0)  # It decides when the first search is.
    alarms, checks, now = Alarms("fm1", RULES, {}), WaveformChecks(RULES), 1000
    for part in parts:
        for at in range(0, len(part), block):
            audio = Audio.from_mono(part[at : at + block].astype(np.float32))
            checks.add(alarms, audio, now := now + audio.sample_count / RATE)
        checks.flush(alarms)
        now += 3
    clears = [each for each in alarms.close(now, "over") if each.state == "cleared"]
    return [(each.cause, each.since_utc - 1000, each.until_utc - 1000) for each in clears]


def between_speech(fault):
    return np.r_[stem("speech")[: 7 * RATE], fault, stem("speech")[10 * RATE : 22 * RATE]]


def stuck(name, period_s, seconds=30):
    return np.resize(stem(name)[5 * RATE :][: round(period_s * RATE)], seconds * RATE)


def coded(samples, folder, codec):
    """At another rate, so that the codec's frames and the fault have nothing in common."""
    samples.astype("<f4").tofile(raw := folder / "raw")
    options = ("-ar", 24_000, "-b:a", "40k", "-compression_level", 5, "-aac_coder", "fast")
    ffmpeg("-f", "f32le", "-ar", RATE, "-i", raw, *options, path := folder / f"coded.{codec}")
    return read_samples(path)


@pytest.mark.parametrize(
    ("name", "period_s", "codec"),
    [("music", 0.0232, "mp3"), ("speech", 2.31, "opus"), ("music", 4.97, "aac"), ("music", 0.5, None)],
)
def test_a_stuck_buffer_is_found_from_its_first_repeat_to_its_last(name, period_s, codec, tmp_path):
    samples = between_speech(stuck(name, period_s))
    [(cause, since, until)] = faults(coded(samples, tmp_path, codec) if codec else samples)
    assert cause == f"the audio repeats itself every {f'{period_s} s' if period_s > 0.1 else '0.1 s or less'}"
    assert (since, until) == pytest.approx((7 + period_s, 37), abs=1.5)


def test_long_blocks_and_gaps_do_not_hide_a_stuck_buffer():
    [(_, since, until)] = faults(*[stuck("music", 1.3, 10)] * 3, block=6 * RATE)
    assert (since, until) == pytest.approx((1.3, 36), abs=1.5)


@pytest.mark.parametrize(("name", "level", "codec"), [("music", 1, "mp3"), ("speech", 1, "opus"), ("music", 0.2, None)])
def test_clipping_is_found_at_any_level(name, level, codec, tmp_path):
    sound = stem(name)[: 25 * RATE]
    samples = between_speech(level * np.clip(sound / sound.std() * 1.5, -1, 1))
    [(cause, since, until)] = faults(coded(samples, tmp_path, codec) if codec else samples)
    assert cause == "the audio is clipped"
    assert (since, until) == pytest.approx((7, 32), abs=2.5)


@pytest.mark.parametrize("name", ["speech", "music", "noise", "clip"])
def test_sound_that_just_reaches_full_scale_is_no_fault(name):
    assert faults(stem(name) / np.abs(stem(name)).max()) == []


@pytest.mark.parametrize("hertz", [0, 50, 440, 997, 1000, 5000])
def test_silence_and_tones_are_no_fault(hertz):
    assert faults(0.9 * np.sin(2 * np.pi * hertz * np.arange(30 * RATE) / RATE)) == []


def test_a_loop_under_a_part_that_comes_and_goes_is_music():
    loop, other = stuck("music", 2, 40), np.resize(stem("noise"), 40 * RATE)
    playing = np.arange(40 * RATE) // (6 * RATE) % 2
    assert faults(loop + 0.05 * playing * other * loop.std() / other.std()) == []
