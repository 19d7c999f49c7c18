import av
import numpy as np
import pytest

from streamseg.audio.file import read_frames, read_samples
from streamseg.batch.job import cached_model
from streamseg.cutting.cutter import Cutter
from streamseg.cutting.finder import ClipRules
from streamseg.cutting.writing import Encoding
from streamseg.errors import InputError
from streamseg.grid import SAMPLE_RATE
from streamseg.options import DEFAULT_MODEL, Options
from streamseg.timeline.labels import LABELS
from tests.audio.recordings import damage, encode, position_s


def cut(path, *encoding, joined=False, channel=None, max_length_s=1.3):
    """All the audio that is not damaged."""
    rules = ClipRules(frozenset(LABELS), max_length_s=max_length_s)
    cutter = Cutter(rules, Encoding(*encoding), path.parent / "out", joined, 1.0)
    return list(cutter(read_frames(path, None), Options(cached_model(DEFAULT_MODEL), channel)))[:-1]


def load(path):
    """`(samples, channels)` as FFmpeg decodes them, and the rate."""
    with av.open(str(path)) as container:
        stream = container.streams.audio[0]
        packer = av.AudioResampler("dbl")
        parts = [packed.to_ndarray() for frame in container.decode(stream) for packed in packer.resample(frame)]
        return np.hstack(parts).reshape(-1, stream.codec_context.channels), stream.codec_context.rate


@pytest.mark.parametrize(
    ("name", "options", "kind"),
    [
        ("x.wav", [], "wav"),
        ("x.wav", ["-c:a", "pcm_f32le", "-ar", 8_000, "-ac", 1], "wav"),
        ("x.wav", ["-c:a", "pcm_s24le", "-ac", 16, "-af", "pan=hexadecagonal|c0=c0|c15=0.5*c0"], "wav"),
        ("x.flac", ["-ar", 96_000, "-ac", 6], "flac"),
        ("x.wv", ["-ac", 8, "-sample_fmt", "s16p"], "flac"),
    ],
)
def test_clips_are_the_original_samples(tmp_path, name, options, kind):
    original, rate = load(path := encode(tmp_path / name, *options, seconds=3))
    files = cut(path, kind)
    assert len(files) > 2 and {load(file.path)[1] for file in files} == {rate}
    assert [len(load(path)[0]) for _, path in files] == pytest.approx([c.duration * rate for c, _ in files], abs=1)
    np.testing.assert_array_equal(np.vstack([load(file.path)[0] for file in files]), original)


def test_a_long_clip_is_written_while_it_grows(tmp_path):
    path, sizes = encode(tmp_path / "x.wav", seconds=30), []

    def frames():
        yield from read_frames(path, None)
        sizes.extend(file.stat().st_size for file in (tmp_path / "out").iterdir())

    cutter = Cutter(ClipRules(frozenset(LABELS)), Encoding(), tmp_path / "out", False, 1.0)
    file, _ = cutter(frames(), Options(cached_model(DEFAULT_MODEL)))
    assert sizes[0] > path.stat().st_size / 2
    np.testing.assert_array_equal(load(file.path)[0], load(path)[0])


def test_a_chosen_channel_is_written_alone(tmp_path):
    path = encode(tmp_path / "x.wav", "-af", "pan=stereo|c0=0.1*c0|c1=c0", seconds=3)
    np.testing.assert_array_equal(load(cut(path, joined=True, channel=2)[0].path)[0], load(path)[0][:, 1:])


@pytest.mark.parametrize("rate", [None, 8_000, 16_000])
@pytest.mark.parametrize("right", ["-1*c0", "0*c0"])
def test_mono_loses_nothing_to_an_inverted_or_dead_leg(tmp_path, rate, right):
    path = encode(tmp_path / "x.wav", "-af", f"pan=stereo|c0=c0|c1={right}", seconds=3)
    samples, found_rate = load(cut(path, "wav", rate, True, joined=True)[0].path)
    assert (found_rate, samples.shape) == (rate or 44_100, (pytest.approx(3 * found_rate, abs=1), 1))
    assert samples.std() == pytest.approx(load(path)[0][:, 0].std(), rel=0.15)


@pytest.mark.parametrize("kind", ["wav", "flac", "mp3", "m4a"])
def test_joining_keeps_the_clock_across_damage_and_a_change_of_format(tmp_path, kind):
    first = damage(encode(tmp_path / "a.mp3"))
    second = encode(tmp_path / "b.mp3", "-ar", 22_050, "-ac", 1, seconds=4)
    (path := tmp_path / "x.mp3").write_bytes(first.read_bytes() + second.read_bytes())
    (before, target), (after, _) = cut(path, kind, joined=True, max_length_s=None)
    samples, rate = load(target)
    assert (samples.shape[1], rate) == (2, 44_100)
    assert len(samples) / rate == pytest.approx(before.duration + after.duration, abs=0.03)
    excerpt = read_samples(path)[after.start_sample + SAMPLE_RATE :][: 2 * SAMPLE_RATE]
    assert position_s(read_samples(target), excerpt) == pytest.approx(before.duration + 1, abs=0.002)


def test_a_format_that_cannot_hold_the_audio_is_named(tmp_path):
    with pytest.raises(InputError, match="mp3 cannot hold"):
        cut(encode(tmp_path / "x.wav", "-ar", 96_000, seconds=1), "mp3")
