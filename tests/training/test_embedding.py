import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from streamseg.backends.simplex import SimplexCoder
from streamseg.training.embedding import ApeEmbedding


def clips(count=30):
    """Two classes with the same mean and variance: a ring, and a cross."""
    rng = np.random.default_rng(0)
    made = []
    for index in range(count):
        angles = rng.uniform(0, 2 * np.pi, rng.integers(60, 120))
        if index % 2:
            angles = np.round(angles / (np.pi / 2)) * np.pi / 2
        made.append(np.column_stack((np.cos(angles), np.sin(angles))) + rng.normal(0, 0.03, (len(angles), 2)))
    return made, np.resize(["ring", "cross"], count)


def test_it_keeps_the_conventions_of_scikit_learn():
    check_estimator(ApeEmbedding(2, 1), on_skip=None)


def test_a_pipeline_tells_apart_what_means_and_variances_cannot():
    pipeline = make_pipeline(ApeEmbedding(8, 4, random_state=0), RandomForestClassifier(30, random_state=0))
    assert cross_val_score(pipeline, *clips(), cv=3).mean() > 0.9


def test_as_published_a_clip_is_the_mean_of_its_codes_on_all_classes_atoms():
    frames, names = clips()
    embedding = ApeEmbedding(6, 4, locality=0, whiten=False, class_totals=False, random_state=0).fit(frames, names)
    atoms = embedding.dictionary_.atoms
    assert embedding.dictionary_.owners.tolist() == [0] * 10 + [1] * 10
    cross_prototypes = atoms[6:10]
    np.testing.assert_allclose(np.sort(np.abs(cross_prototypes)), [[0, 1]] * 4, atol=0.05)
    expected = [SimplexCoder(atoms)(clip.astype(np.float32)).mean(axis=0) for clip in frames]
    np.testing.assert_allclose(embedding.transform(frames), expected, atol=1e-4)
    assert len(embedding.get_feature_names_out()) == 20


def test_an_empty_clip_is_named():
    with pytest.raises(ValueError, match="clip 1 has no frames"):
        ApeEmbedding().fit([np.ones((3, 2)), np.ones((0, 2))], [0, 1])
