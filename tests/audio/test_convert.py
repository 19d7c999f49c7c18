import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamseg
from streamseg.audio.convert import Converter, convert, convert_array
from streamseg.audio.losses import missing
from streamseg.errors import InputError
from streamseg.grid import HOP_SAMPLES, SAMPLE_RATE, Audio, Missing, StereoFault, to_dbfs
from tests.audio.recordings import lay_out
from tests.support import agreement, stem


def blocks_of(samples, rate=SAMPLE_RATE, channel=None):
    return list(convert_array(samples, rate, channel=channel, block_s=1))


def joined(blocks, field):
    return np.concatenate([getattr(block, field) for block in blocks if isinstance(block, Audio)])


def frame_of(samples, rate, layout):
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples, np.float32).reshape(1, -1), "flt", layout)
    frame.sample_rate = rate
    return frame


def tone(seconds, rate=SAMPLE_RATE, hz=440):
    return (0.1 * np.sin(2 * np.pi * hz * np.arange(round(seconds * rate)) / rate)).astype(np.float32)


@given(
    rate=st.sampled_from([8_000, 16_000, 44_100]),
    channels=st.sampled_from([1, 2, 9]),
    block_s=st.sampled_from([0, 0.2, 25]),
    cuts=st.lists(st.integers(0, 40_000), max_size=12),
)
def test_any_chunking_gives_the_same_blocks(rate, channels, block_s, cuts):
    samples = np.stack([stem("music")[:40_000] + 0.3 * stem("noise")[at : at + 40_000] for at in range(channels)], 1)
    samples[15_000:, -1] *= -1
    samples[9_000:, 0] += 0.4
    if rate == SAMPLE_RATE:  # In a resampler, how far NaN spreads varies by a sample.
        samples[24_000:36_000] = np.nan
    whole = blocks_of(samples, rate)
    converter = Converter(block_s=block_s)
    parts = [block for part in np.split(samples, sorted(cuts)) for block in converter.push_array(part, rate)]
    parts += converter.flush()

    assert lay_out(parts)[1] == lay_out(whole)[1]
    np.testing.assert_allclose(lay_out(parts)[0], lay_out(whole)[0], atol=1e-6)
    np.testing.assert_allclose(joined(parts, "power"), joined(whole, "power"), rtol=1e-4)
    np.testing.assert_array_equal(joined(parts, "faults"), joined(whole, "faults"))
    assert all(len(block.samples) % HOP_SAMPLES == 0 for block in parts[:-1] if isinstance(block, Audio))


@given(rate=st.sampled_from([8_000, 11_025, 16_000, 44_100, 192_000]), count=st.integers(0, 5_000))
def test_the_length_is_exact_however_short(rate, count):
    assert len(lay_out(blocks_of(np.full(count, 0.1), rate))[0]) == round(count * SAMPLE_RATE / rate)


@pytest.mark.parametrize(
    ("gains", "fault"),
    [
        ((1, 1), StereoFault.NONE),
        ((1, -1), StereoFault.OUT_OF_PHASE),
        ((1, 0), StereoFault.RIGHT_DEAD),
        ((0, 1), StereoFault.LEFT_DEAD),
        ((0, 0, 1, 0, 0, 0, 0, 0), StereoFault.NONE),
    ],
)
def test_a_dead_or_inverted_leg_costs_no_level(gains, fault):
    blocks = blocks_of(np.outer(tone(2), gains))
    np.testing.assert_allclose(joined(blocks, "samples"), tone(2), atol=1e-5)
    assert to_dbfs(joined(blocks, "power").mean()) == pytest.approx(-23, abs=0.1)
    assert set(joined(blocks, "faults")) == {fault}


def test_a_leg_that_turns_over_is_followed_within_a_second():
    stereo = np.outer(tone(4), (1, 1))
    stereo[2 * SAMPLE_RATE :, 1] *= -1
    mono = joined(blocks_of(stereo), "samples")
    np.testing.assert_allclose(mono[3 * SAMPLE_RATE :], tone(4)[3 * SAMPLE_RATE :], atol=1e-5)


def test_the_low_frequency_channel_is_left_out():
    surround = np.zeros((SAMPLE_RATE, 6))
    surround[:, 2], surround[:, 3] = tone(1), 9 * tone(1, hz=50)
    blocks = convert([frame_of(surround, SAMPLE_RATE, "5.1")], channel=None, block_s=0)
    np.testing.assert_allclose(lay_out(blocks)[0], tone(1), atol=1e-5)


@pytest.mark.parametrize("room_tone", [0, 0.005])
def test_a_microphone_on_the_low_frequency_channel_is_heard(room_tone):
    voice = stem("speech")[: 5 * SAMPLE_RATE]
    six = np.random.default_rng(0).normal(0, room_tone, (len(voice), 6))
    six[:, 3] += voice
    mono = lay_out(convert([frame_of(six, SAMPLE_RATE, "5.1")], channel=None, block_s=0))[0]
    assert np.corrcoef(mono, voice)[0, 1] > 0.9
    assert mono.std() > 0.5 * voice.std()


def test_bass_on_the_low_frequency_channel_is_kept_if_it_is_the_only_sound():
    rumble = np.outer(tone(1, hz=50), [0, 0, 0, 1, 0, 0])
    blocks = convert([frame_of(rumble, SAMPLE_RATE, "5.1")], channel=None, block_s=0)
    np.testing.assert_allclose(lay_out(blocks)[0], tone(1, hz=50), atol=1e-5)


@pytest.mark.parametrize("rate", [16_000, 44_100])
@pytest.mark.parametrize("offsets", [[0.02], [-1.0], [0.3, -0.005]])
def test_a_dc_offset_is_no_sound(rate, offsets):
    blocks = blocks_of(np.tile(offsets, (round(2.05 * rate), 1)), rate)
    assert to_dbfs(joined(blocks, "power").max()) < -80
    assert np.abs(joined(blocks, "samples")).max() < 1e-3


def test_a_dc_offset_changes_no_level_and_hides_no_dead_leg():
    blocks = blocks_of(np.outer(tone(2), (1, 0)) + np.array([0.03, 0.005]))
    assert to_dbfs(joined(blocks, "power").mean()) == pytest.approx(-23, abs=0.05)
    assert set(joined(blocks, "faults")) == {StereoFault.RIGHT_DEAD}


@pytest.mark.parametrize("model", ["bdasvm", "bdasvm-classic"])
def test_a_dc_offset_changes_no_label(model):
    quiet = np.append(np.zeros(2 * SAMPLE_RATE), 0.1 * stem("clip")[: 20 * SAMPLE_RATE])
    plain, shifted = (streamseg.segment(quiet + dc, sample_rate=SAMPLE_RATE, model=model) for dc in (0, 0.2))
    assert shifted[0].label == "silence"
    assert agreement(plain, shifted) > 0.98


@pytest.mark.parametrize(
    ("kind", "scale", "zero"), [("<i2", 2**15, 0), (">i2", 2**15, 0), ("i4", 2**31, 0), ("u1", 128, 128)]
)
def test_integers_are_scaled(kind, scale, zero):
    samples = (np.array([-1, -0.5, 0, 0.5]) * scale + zero).astype(kind)
    assert lay_out(blocks_of(samples))[0].tolist() == [-1, -0.5, 0, 0.5]


def test_the_caller_may_use_its_array_again():
    converter, buffer = Converter(block_s=1), tone(0.2)
    blocks = converter.push_array(buffer, SAMPLE_RATE)
    buffer[:] = 0
    np.testing.assert_array_equal(lay_out(blocks + converter.flush())[0], tone(0.2))


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1e300])
def test_a_stray_bad_sample_is_zero_and_a_run_of_them_is_one_gap(bad):
    samples = tone(6).astype(np.float64)
    samples[100] = samples[SAMPLE_RATE : 4 * SAMPLE_RATE] = bad
    mono, gaps = lay_out(blocks_of(samples))
    assert gaps == [(1, 3)]
    assert mono[100] == 0
    assert np.isfinite(mono).all()


def test_losses_with_next_to_nothing_between_them_are_one_gap():
    long, short = (frame_of(tone(seconds), SAMPLE_RATE, "mono") for seconds in (1, 0.05))
    blocks = list(convert([long, missing(1), missing(0.5), short, missing(1), long], channel=None, block_s=0))
    assert [block for block in blocks if isinstance(block, Missing)] == [Missing(40_800, "decode_error")]


def test_a_chosen_channel_that_goes_away_is_a_gap_unless_the_audio_turns_mono():
    frames = [frame_of(np.outer(tone(1), np.ones(count)), SAMPLE_RATE, f"{count}c") for count in (6, 2, 1)]
    mono, gaps = lay_out(convert(frames, channel=3, block_s=0))
    assert gaps == [(1, 1)]
    np.testing.assert_array_equal(mono[2 * SAMPLE_RATE :], tone(1))


@pytest.mark.parametrize(
    ("samples", "rate", "channel", "cause"),
    [
        (np.zeros((2, 16_000)), 16_000, None, r"must be \(samples, channels\)"),
        (np.zeros((9, 2, 2)), 16_000, None, "shape"),
        (np.zeros(9), 44, None, "sample rate"),
        (np.zeros(9, np.int64), 16_000, None, "int64"),
        (np.zeros((9, 2)), 16_000, 3, "no channel 3; the audio has 2"),
        (np.zeros(9), 16_000, 0, "no channel 0"),
    ],
)
def test_unusable_arrays_are_refused(samples, rate, channel, cause):
    with pytest.raises(InputError, match=cause):
        blocks_of(samples, rate, channel)
