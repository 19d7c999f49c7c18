import numpy as np
import pytest

from streamseg.errors import ModelError
from streamseg.features.classic import ClassicFeatures
from streamseg.features.texture import TextureFeatures
from streamseg.model import load_model
from streamseg.training.rehearsal import load_rehearsal, save_rehearsal
from streamseg.training.rows import Recording, Rows


def test_any_amount_of_audio_gives_a_small_balanced_file_for_one_encoder(tmp_path):
    rng = np.random.default_rng(0)
    recordings = [
        Recording(rng.uniform(c, c + 1, (hops, 20)).astype(np.float32), np.ones(hops, bool), np.full(hops, c), 7 * c)
        for c, hops in enumerate((100_000, 20_000, 20_000, 20_000, 40))
    ]
    path = tmp_path / "rehearsal.npz"
    save_rehearsal(recordings, ClassicFeatures(), path)
    assert path.stat().st_size < 1_000_000
    loaded = load_rehearsal(ClassicFeatures(), path)
    assert np.bincount(np.concatenate([one.classes for one in loaded])).tolist() == [9000] * 4 + [40]
    assert all(np.abs(one.vectors - one.group - 0.5).max() < 0.52 for one in loaded)
    with pytest.raises(ModelError, match="another encoder"):
        load_rehearsal(TextureFeatures(), path)


@pytest.mark.parametrize("name", ["bdasvm", "ape"])
def test_the_shipped_rows_fit_the_shipped_models(name):
    model = load_model(name)
    rows = Rows.from_recordings(load_rehearsal(model.features)[:300], model.backend.encode)
    assert set(rows.classes.tolist()) == set(range(5))
    assert (model.backend.probabilities(rows.vectors).argmax(axis=1) == rows.classes).mean() > 0.7
