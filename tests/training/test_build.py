"""The parts that need the `encoder` extra."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import iqr

import streamseg
from streamseg.audio.file import read_samples
from streamseg.errors import StreamsegError
from tests.support import CLIP, cells, extract, need, run, stem

torch = pytest.importorskip("torch", reason='the encoder extra is not installed: pip install ".[encoder]"')

from streamseg.features.frames import FRAME_STATE  # noqa: E402
from streamseg.features.learned import log_mel  # noqa: E402
from streamseg.features.stage import new_state  # noqa: E402
from streamseg.training.encoder import fit  # noqa: E402
from streamseg.training.encoder.export import export  # noqa: E402
from streamseg.training.encoder.network import Encoder, Shape  # noqa: E402
from streamseg.training.encoder.shards import TAKE_HOPS, TAKES_PER_HOUR, Stock  # noqa: E402
from streamseg.training.supply import instruments, picks, repositories, voice  # noqa: E402

SMALL = Shape(width=16, causal=(3,))


def test_the_exported_graph_in_small_blocks_equals_pytorch_on_the_whole_clip():
    torch.manual_seed(0)
    encoder, clips = Encoder(Shape()).eval(), stem("clip")[: 20 * 16_000].reshape(2, -1)
    bands = torch.from_numpy(log_mel(clips, new_state(FRAME_STATE, 2)))
    expected = encoder(bands, *encoder.fresh_histories(bands))[0].detach().numpy()[:, Shape().lookahead_hops :]
    found = extract(export(encoder), clips, block_hops=3)
    np.testing.assert_allclose(found[:, : expected.shape[1]], expected, atol=1e-3)


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(fit, "CHECKPOINT_STEPS", 4)
    sorts = np.repeat(list(TAKES_PER_HOUR), 2)
    levels = np.random.default_rng(0).integers(200, size=(len(sorts), 4 * TAKE_HOPS, 96), dtype=np.uint8)
    data = Stock(levels, np.ones((len(sorts), TAKE_HOPS), bool), sorts)
    recipe = fit.Recipe(steps=12, passes=2, pass_hops=160)
    unbroken = fit.fit_encoder(data, SMALL, recipe, tmp_path / "unbroken.pt")

    def killed_in_step_6(encoder, remixer, recipe, job, one_pass=fit._pass):
        return os._exit(9) if job[0] == 6 else one_pass(encoder, remixer, recipe, job)

    with monkeypatch.context() as patch, pytest.raises(StreamsegError, match="run this again to resume"):
        patch.setattr(fit, "_pass", killed_in_step_6)
        fit.fit_encoder(data, SMALL, recipe, tmp_path / "broken.pt")
    assert torch.load(tmp_path / "broken.pt")["steps"] == 4
    resumed = fit.fit_encoder(data, SMALL, recipe, tmp_path / "broken.pt")
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict())


def test_singing_holds_its_pitch_where_speech_glides():
    spoken = voice.analyse(stem("speech")[: 12 * 16_000])
    sung = voice.sing(spoken, np.random.default_rng(0))

    def glide(one):
        pitch = np.log(np.where(one.pitch_hz > 0, one.pitch_hz, np.nan))
        return np.nanmedian(np.abs(pitch[10:] - pitch[:-10]))

    assert glide(sung) < 0.7 * glide(spoken)
    assert np.isfinite(voice.synthesise(sung, np.random.default_rng(0))).all()


def test_made_talk_is_also_level_high_slow_or_whispered_but_never_two_of_these():
    spoken, rng = voice.analyse(stem("speech")[: 12 * 16_000]), np.random.default_rng(0)
    usual = np.log(spoken.pitch_hz[spoken.pitch_hz > 0])

    def traits(one):
        if not one.pitch_hz.any():
            return ("whispered",)
        pitch = np.log(one.pitch_hz[one.pitch_hz > 0])
        found = {
            "level": iqr(pitch) < 0.5 * iqr(usual),
            "high": np.median(pitch) > np.median(usual) + np.log(1.5),
            "slow": len(one.pitch_hz) > 1.5 * len(spoken.pitch_hz),
        }
        return tuple(name for name, has in found.items() if has)

    assert {traits(voice.chat(spoken, rng)) for _ in range(100)} == {
        (),
        ("level",),
        ("high",),
        ("slow",),
        ("whispered",),
    }


@pytest.mark.parametrize(("height", "swing"), [(1, 0.3), (1.8, 1), (0, 1)], ids=["level", "high", "whispered"])
def test_the_shipped_model_hears_speech_in_any_manner(height, swing):
    spoken = voice.analyse(stem("speech")[: 20 * 16_000])
    usual_hz = np.median(spoken.pitch_hz[spoken.pitch_hz > 0])
    changed = voice.Voice(usual_hz * height * (spoken.pitch_hz / usual_hz) ** swing, spoken.envelope)
    labels = cells(streamseg.segment(voice.synthesise(changed, np.random.default_rng(0)), sample_rate=16_000))
    assert labels.count("speech") + labels.count("speech_noise") >= 0.95 * len(labels)


def test_the_encoder_is_blind_to_gain():
    torch.manual_seed(0)
    clip = stem("music")[None, : 8 * 16_000] + np.random.default_rng(0).normal(0, 0.01, 8 * 16_000).astype("f4")
    features = export(Encoder(Shape()))
    np.testing.assert_allclose(extract(features, clip * 10)[:, :60], extract(features, clip)[:, :60], atol=0.01)


def test_stems_are_cut_from_the_wanted_files_only(tmp_path):
    (tree := tmp_path / "game" / "music").mkdir(parents=True)
    for name in ("theme.opus", "silence.opus", "Orbital Elevator.opus"):
        (tree / name).write_bytes(CLIP.read_bytes())
    (tree / "broken.ogg").write_text("not audio")
    pick = picks.Pick("game", "music", "/music/", "silence", seconds=20)
    (cut,) = picks.cut_picks([pick], tmp_path.joinpath, tmp_path)
    assert cut.path.name.startswith("theme-")
    assert streamseg.segment(cut.path)[-1].end == pytest.approx(20, abs=0.05)


@pytest.mark.parametrize("reachable", [True, False])
def test_a_repository_is_fetched_at_its_commit_or_the_user_is_told_where_it_is(reachable, tmp_path, monkeypatch):
    (origin := tmp_path / "owner" / "sounds").mkdir(parents=True)
    git = [need("git"), "-C", origin, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    subprocess.run([*git, "init"], check=True)
    for take in ("first", "second"):
        (origin / "take").write_text(take)
        subprocess.run([*git, "add", "take"], check=True)
        subprocess.run([*git, "commit", "-m", take], check=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD~"], text=True).strip()
    monkeypatch.setitem(repositories.COMMITS, "owner/sounds", commit)
    local = f"url.file://{tmp_path}/{'' if reachable else 'nowhere/'}.insteadOf"
    for name, value in {"COUNT": "1", "KEY_0": local, "VALUE_0": "https://github.com/"}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    if reachable:
        assert (repositories.check_out("owner/sounds", tmp_path) / "take").read_text() == "first"
    else:
        with pytest.raises(
            streamseg.StreamsegError, match=f"github.com/owner/sounds; put its files at commit {commit}"
        ):
            repositories.check_out("owner/sounds", tmp_path)


def test_generated_tunes_and_drumming_sound_from_end_to_end(tmp_path, monkeypatch):
    need("fluidsynth")
    if not (font := Path("/usr/share/sounds/sf2/TimGM6mb.sf2")).exists():
        pytest.skip("timgm6mb-soundfont is not installed")
    monkeypatch.setattr(instruments, "PROGRAMS", (0, 73))
    monkeypatch.setattr(instruments, "DRUMMERS", 1)
    stems = instruments.make_instrument_stems([font], tmp_path, 0)
    assert [one.group for one in stems] == ["midi-0", "midi-18", "drums-2"]
    for one in stems:
        assert read_samples(one.path)[: 12 * 16_000].reshape(4, -1).std(axis=1).min() > 0.003


def test_build_makes_models_that_label_audio_and_will_not_resume_from_another_seed(manifest, tmp_path):
    command = (
        "build",
        manifest,
        "-o",
        tmp_path,
        "--work",
        tmp_path / "work",
        "--no-public",
        "--hours",
        1,
        "--steps",
        20,
    )
    assert run(*command, timeout=1500).returncode == 0
    for name in ("bdasvm", "bdasvm-classic", "ape"):
        spans = streamseg.segment(stem("noise"), sample_rate=16_000, model=tmp_path / f"{name}.model")
        assert max(spans, key=lambda span: span.duration).label == "noise"
    refused = run(*command, "--seed", 1)
    assert (refused.returncode, "another seed" in refused.stderr) == (2, True)
    settings = tmp_path / "work" / "settings.json"
    settings.write_text(settings.read_text().replace('"events": 4, ', ""))
    refused = run(*command)
    assert (refused.returncode, "other takes" in refused.stderr) == (2, True)
