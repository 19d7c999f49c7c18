import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from streamseg.backends.forest import Forest
from streamseg.training.forest import fit_forest, to_arrays


def data(count=600):
    rng = np.random.default_rng(0)
    rows = np.maximum(rng.normal(size=(count, 9)), 0).astype(np.float32)
    return rows, (rows[:, :3] + rng.normal(0, 0.3, (count, 3))).argmax(axis=1)


@pytest.mark.parametrize("options", [{}, {"min_samples_leaf": 9, "max_leaf_nodes": 20, "class_weight": "balanced"}])
def test_the_arrays_vote_as_scikit_learn_does(options):
    rows, classes = data()
    fitted = RandomForestClassifier(10, random_state=0, **options).fit(rows[:400], classes[:400])
    on_thresholds = np.repeat(fitted.estimators_[0].tree_.threshold.astype(np.float32)[:, None], 9, axis=1)
    rows = np.vstack((rows, on_thresholds))
    np.testing.assert_allclose(to_arrays(fitted).probabilities(rows), fitted.predict_proba(rows), atol=0.005)


def test_the_forest_has_a_hundred_trees_and_treats_classes_as_equally_common():
    forest = fit_forest(np.zeros((1000, 2), np.float32), np.arange(1000) // 900, max_depth=5, min_leaf_rows=1, seed=0)
    assert len(forest.arrays()["roots"]) == 100
    np.testing.assert_allclose(forest.probabilities(np.zeros((1, 2), np.float32)), [[0.5, 0.5]], atol=0.03)


def test_a_loop_is_refused():
    arrays = to_arrays(RandomForestClassifier(2, random_state=0).fit(*data())).arrays()
    arrays["lefts"][1] = 0
    with pytest.raises(ValueError, match="not made of trees"):
        Forest(**arrays)
