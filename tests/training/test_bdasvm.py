from itertools import product

import numpy as np
import pytest
from libsvm import svmutil

from streamseg.backends.bdasvm import ARBITER, CONFIRMS_MINUS, CONFIRMS_PLUS, ROUTER, Bdasvm, route
from streamseg.timeline.labels import CLASSES
from streamseg.training import bdasvm
from streamseg.training.rows import Rows
from streamseg.training.svm import PAPER_GRID, fit_svm, search_grid, share_pool, shrink_pool, train_libsvm

SMALL = bdasvm.Sizes(rows_per_class=150, search_rows_per_class=40, pool=128)


def blobs(seed, count=1000, spread=0.35):
    """Five overlapping classes, in recordings of ten rows."""
    classes = np.arange(count) // 10 % 5
    vectors = np.eye(5)[classes] + np.random.default_rng(seed).normal(0, spread, (count, 5))
    return Rows((vectors * [1, 10, 100, 1, 1] + 7).astype(np.float32), classes, np.arange(count) // 10)


def disc(seed, count=400):
    rng = np.random.default_rng(seed)
    rows = rng.random((count, 3), np.float32)
    return rows, np.linalg.norm(rows - 0.5, axis=1) + rng.normal(0, 0.04, count) < 0.4


@pytest.mark.parametrize("first_is_plus", [False, True])
def test_array_prediction_equals_libsvm(first_is_plus):
    rows, plus = disc(0)
    plus[0] = first_is_plus
    settings, new = [(1, 1), (16, 4), (64, 64)], disc(1)[0]
    margins = share_pool([fit_svm(rows, plus, *setting) for setting in settings]).margins(new)
    for ours, setting in zip(margins.T, settings, strict=True):
        model = train_libsvm(rows, plus, *setting)
        labels, _, values = svmutil.svm_predict([], new.astype(np.float64), model, "-q")
        np.testing.assert_allclose(ours, model.get_labels()[0] * np.ravel(values), atol=1e-3)
        assert (np.sign(ours) == labels)[np.abs(ours) > 1e-3].all()


def test_class_weights_keep_a_rare_class():
    rng = np.random.default_rng(0)
    plus = np.arange(1000) < 40
    svm = fit_svm(rng.normal(0.4 + 0.2 * plus[:, None], 0.1).astype(np.float32), plus, 1, 1)
    assert np.sign(svm.margins(np.array([[0.46], [0.54]], np.float32))).tolist() == [-1, 1]


@pytest.mark.parametrize(("plus", "if_empty", "margin"), [([True] * 3, -1, 1), ([False] * 3, 1, -1), ([], -1, -1)])
def test_a_subset_with_one_class_needs_no_svm(plus, if_empty, margin):
    rows = disc(0)[0]
    svm = fit_svm(rows[: len(plus)], np.array(plus, bool), 1, 1, if_empty=if_empty)
    assert len(svm.vectors) == 0
    assert (svm.margins(rows) == margin).all()


def test_the_grid_widens_when_its_edge_wins():
    rows = np.random.default_rng(0).random((300, 1), np.float32)
    assert search_grid(rows, np.sin(50 * rows[:, 0]) > 0, np.arange(300))[1] > max(PAPER_GRID)
    assert search_grid(rows, rows[:, 0] > 0.5, np.arange(300)) == (1, 1 / 4)


def test_a_shrunk_pool_stays_close_to_the_exact_one():
    rows, plus = disc(0, 1500)
    exact = share_pool([fit_svm(rows, plus, 4, 4), fit_svm(rows, rows[:, 0] > rows[:, 1] ** 2, 4, 1)])
    shrunk = shrink_pool(exact, rows, 64, seed=0)
    assert len(shrunk.pool) == 64 < len(exact.pool) / 4
    new = disc(1, 2000)[0]
    assert np.abs(shrunk.margins(new) - exact.margins(new)).mean() < 0.05
    assert ((shrunk.margins(new) > 0) == (exact.margins(new) > 0)).mean() > 0.99


@pytest.mark.parametrize("signs", list(product((-1, 1), repeat=4)))
def test_routing_within_a_module(signs):
    margins = np.array(signs, np.float32) * [1, 2, 3, 4]
    asked = CONFIRMS_PLUS if signs[ROUTER] > 0 else CONFIRMS_MINUS
    decider = asked if signs[asked] == signs[ROUTER] else ARBITER
    assert route(margins) == (decider, margins[decider])


@pytest.mark.parametrize("answers", list(product((-1, 1), repeat=4)))
def test_the_decision_table(answers):
    speech, pure, noise, with_noise = (answer > 0 for answer in answers)
    mixed = "speech_noise" if with_noise else "speech_music"
    expected = ("speech" if pure else mixed) if speech else ("noise" if noise else "music")
    one, biases = np.ones(1, np.float32), np.repeat(answers, 4).astype(np.float32)
    platt = np.tile(np.float32([np.log(9), 0]), (4, 4, 1))  # Each decision is 90% sure.
    backend = Bdasvm(one, one, one[None], np.zeros((1, 16), np.float32), biases, one.repeat(16), platt)
    (probabilities,) = backend.probabilities(one[None])
    assert CLASSES[probabilities.argmax()] == expected
    assert probabilities.max() == pytest.approx(0.9 ** (3 if expected == mixed else 2))
    assert probabilities.sum() == pytest.approx(1)


def test_each_svm_of_a_module_gets_the_rows_that_the_paper_gives_it(monkeypatch):
    fits = []

    def spy(rows, *arguments, **options):
        fits.append((rows, fit_svm(rows, *arguments, **options)))
        return fits[-1][1]

    monkeypatch.setattr(bdasvm, "fit_svm", spy)
    bdasvm.fit_bdasvm(blobs(0), blobs(1), sizes=SMALL)
    assert [len(rows) for rows, _ in fits[ARBITER::4]] == [750, 450, 300, 300]
    for at in range(0, 16, 4):
        (half, router), (plus, _), (minus, _), (whole, _) = fits[at : at + 4]
        assert sorted(np.vstack((half, plus, minus)).tolist()) == sorted(whole.tolist())
        assert 0.4 < len(half) / len(whole) < 0.6
        assert router.margins(minus).max() <= 0 < router.margins(plus).min()


@pytest.mark.parametrize(("spread", "accuracy"), [(0.35, 0.87), (0.02, 0.995)])
def test_the_tree_learns_and_is_calibrated(spread, accuracy):
    """With little spread the routers make no mistake, so the confirming SVMs each see one class."""
    calibration, test = blobs(1, spread=spread), blobs(2, 3000, spread)
    backend = bdasvm.fit_bdasvm(blobs(0, spread=spread), calibration, sizes=SMALL)
    probabilities = backend.probabilities(test.vectors)
    right = (probabilities.argmax(axis=1) == test.classes).mean()
    assert right > accuracy
    assert probabilities.max(axis=1).mean() == pytest.approx(right, abs=0.05)
