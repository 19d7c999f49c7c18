import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

from streamseg.errors import ModelError
from streamseg.model import load_model, save_model, store
from tests.support import extract

STORED = Path(__file__).parent / "format1"
NAMES = ["bdasvm-classic", "bdasvm-learned", "ape-texture", "ape-mfcc", "ape-csf"]


def probabilities(model):
    """For each half second of a pulsing chord that fades into noise."""
    time = np.arange(48_000) / 16_000
    chord = sum(np.sin(2 * np.pi * 220 * k * time) / k for k in range(1, 12)) * (1.1 + np.sin(25 * time))
    samples = 0.03 * (chord * (3 - time) / 3 + np.random.RandomState(0).randn(len(time)) * (time / 3 + 0.02))
    codes = model.backend.encode(extract(model.features, samples[None].astype(np.float32))[0])
    return model.backend.probabilities(codes.reshape(6, 5, -1).mean(axis=1))


def altered(tmp_path, name, members):
    """A stored model with some members replaced, or dropped where the content is None."""
    with zipfile.ZipFile(STORED / f"{name}.model") as old, zipfile.ZipFile(tmp_path / "bad.model", "w") as new:
        for member, content in ({member: old.read(member) for member in old.namelist()} | members).items():
            if isinstance(content, dict):
                new.writestr(member, json.dumps(json.loads(old.read(member)) | content))
            elif isinstance(content, np.ndarray):
                np.save(buffer := io.BytesIO(), content)
                new.writestr(member, buffer.getvalue())
            elif content is not None:
                new.writestr(member, content)
    return tmp_path / "bad.model"


@pytest.mark.parametrize("name", NAMES)
def test_format_1_still_opens_and_gives_the_same_results(name):
    expected = json.loads((STORED / "probabilities.json").read_text())[name]
    np.testing.assert_allclose(probabilities(load_model(STORED / f"{name}.model")), expected, atol=0.021)


@pytest.mark.parametrize("name", NAMES)
def test_saving_keeps_everything_and_is_repeatable(tmp_path, name):
    model = load_model(STORED / f"{name}.model")
    save_model(model, tmp_path / "a")
    copy = load_model(tmp_path / "a")
    save_model(copy, tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert (probabilities(copy) == probabilities(model)).all()
    assert (copy.name, copy.classes, copy.switch_penalty) == (name, model.classes, 6)
    assert copy.confidence_curve == ((0, 0.5, 1), (0, 0.7, 1))


@pytest.mark.parametrize(
    "header", [{"streamseg_model": 2}, {"streamseg_model": 2, "classes": None}, {"backend": "x"}, {"features": "x"}]
)
def test_a_newer_model_asks_for_an_upgrade(tmp_path, header):
    with pytest.raises(ModelError, match=r"bad\.model: made by a newer release"):
        load_model(altered(tmp_path, "ape-mfcc", {"model.json": header}))


@pytest.mark.parametrize(
    "content", [b"", b"0\t5\tmusic\n", pickle.dumps({"weights": [1]}), {"model.json": None}, {"model.json": "{}"}]
)
def test_a_foreign_file_is_no_model(tmp_path, content):
    if isinstance(content, dict):
        altered(tmp_path, "ape-mfcc", content)
    else:
        (tmp_path / "bad.model").write_bytes(content)
    with pytest.raises(ModelError, match=r"bad\.model: not a streamseg model$"):
        load_model(tmp_path / "bad.model")


@pytest.mark.parametrize("damage", [lambda data: data[:-100], lambda data: data[:3000] + b"\0" * 50 + data[3050:]])
def test_a_cut_or_overwritten_file_is_damaged(tmp_path, damage):
    (tmp_path / "bad.model").write_bytes(damage((STORED / "bdasvm-classic.model").read_bytes()))
    with pytest.raises(ModelError, match=r"bad\.model: damaged"):
        load_model(tmp_path / "bad.model")


@pytest.mark.parametrize(
    ("name", "members"),
    [
        ("bdasvm-classic", {"backend/pool.npy": None}),
        ("bdasvm-classic", {"backend/low.npy": np.zeros(3, np.float32)}),
        ("bdasvm-classic", {"backend/biases.npy": np.full(16, np.nan, np.float32)}),
        ("bdasvm-classic", {"backend/low.npy": np.array([{"needs": "a pickle"}])}),
        ("bdasvm-learned", {"features/graph.npy": np.arange(99, dtype=np.uint8)}),
        ("ape-mfcc", {"backend/roots.npy": np.array([10**6])}),
        ("ape-mfcc", {"model.json": {"classes": ["one"]}}),
        ("ape-mfcc", {"model.json": {"classes": [1, 2, 3]}}),
        ("ape-mfcc", {"model.json": {"switch_penalty": float("nan")}}),
        ("ape-mfcc", {"model.json": {"confidence_curve": [[0, 1], [0]]}}),
    ],
)
def test_parts_that_do_not_fit_fail_on_loading(tmp_path, name, members):
    with pytest.raises(ModelError, match=r"^\S*bad\.model: damaged \(.+\)$"):
        load_model(altered(tmp_path, name, members))


def test_a_missing_model_lists_the_shipped_ones(tmp_path):
    with pytest.raises(ModelError, match=r"bdsvm: no such model file; .*bdasvm"):
        load_model("bdsvm")
    with pytest.raises(ModelError, match="Is a directory"):
        load_model(tmp_path)


def test_the_size_limit(monkeypatch):
    monkeypatch.setattr(store, "MAX_MODEL_BYTES", 1000)
    with pytest.raises(ModelError, match="more than the limit"):
        load_model(STORED / "ape-mfcc.model")
