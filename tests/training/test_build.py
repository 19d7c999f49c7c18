"""The parts that need the `encoder` extra."""

import numpy as np
import pytest

import streamseg
from tests.support import CLIP, run, stem

torch = pytest.importorskip("torch", reason='the encoder extra is not installed: pip install ".[encoder]"')

from streamseg.features.frames import FRAME_STATE  # noqa: E402
from streamseg.features.learned import log_mel  # noqa: E402
from streamseg.features.stage import extract, new_state  # noqa: E402
from streamseg.training.encoder import fit  # noqa: E402
from streamseg.training.encoder.export import export  # noqa: E402
from streamseg.training.encoder.network import Encoder, Shape  # noqa: E402
from streamseg.training.supply import debian, voice  # noqa: E402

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
    torch.manual_seed(0)
    data = [torch.randint(high, (4, *shape)).byte() for high, shape in ((200, (800, 96)), (5, (200,)), (2, (200, 4)))]
    recipe = fit.Recipe(steps=12, batch=2)
    unbroken = fit.fit_encoder(data, SMALL, recipe, tmp_path / "unbroken.pt")

    def interrupted(steps, *_, **__):
        yield from steps[:6]
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fit, "track", interrupted)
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


def test_debian_stems_are_cut_from_the_wanted_files_only(tmp_path, monkeypatch):
    tree = tmp_path / "packages" / "game" / "music"
    tree.mkdir(parents=True)
    for name in ("theme.opus", "silence.opus", "Orbital Elevator.opus"):
        (tree / name).write_bytes(CLIP.read_bytes())
    (tree / "broken.ogg").write_text("not audio")
    monkeypatch.setattr(debian, "PICKS", [debian.Pick("game", "music", "/music/", "silence", seconds=20)])
    (row,) = debian.gather_debian_stems(tmp_path).read_text().splitlines()[1:]
    assert row.startswith("music/game/theme-")
    assert streamseg.segment(tmp_path / row.split(",")[0])[-1].end == pytest.approx(20, abs=0.05)


def test_build_makes_models_that_label_audio_and_will_not_resume_from_another_seed(manifest, tmp_path):
    command = (
        "build",
        manifest,
        "-o",
        tmp_path,
        "--work",
        tmp_path / "work",
        "--no-debian",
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
