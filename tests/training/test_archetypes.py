import numpy as np
import pytest

from streamseg.backends.simplex import SimplexCoder
from streamseg.training.archetypes import find_archetypes, huber

CORNERS = np.array([[0.0, 0], [4, 0], [1, 3]])


def triangle(count=400):
    return np.random.default_rng(0).dirichlet([0.4] * 3, count) @ CORNERS


def cloud():
    return np.random.default_rng(1).standard_t(5, (300, 8)) * np.linspace(0.5, 2, 8)


def corner_error(vectors):
    return np.linalg.norm(CORNERS[:, None] - vectors, axis=-1).min(axis=1).max()


def test_the_huber_loss_is_equation_8():
    np.testing.assert_allclose(huber(np.array([0, 1, 2, 5.0]), 2), [1, 1.25, 2, 5])


def test_archetypes_are_the_corners_of_the_data():
    assert corner_error(find_archetypes(triangle(), 3, np.random.default_rng(0), rounds=50).vectors) < 0.25


def test_an_outlier_draws_an_archetype_under_square_loss_only():
    rows = np.vstack((triangle(), [[25, 25]]))
    robust, square = (
        find_archetypes(rows, 3, np.random.default_rng(0), epsilon=epsilon, rounds=100, tolerance=0)
        for epsilon in (None, 100)
    )
    assert corner_error(robust.vectors) < 0.3
    assert robust.vectors.max() < 5 < 10 < square.vectors.max()


def test_the_result_is_feasible_and_stationary():
    rows, epsilon = cloud(), 0.5
    result = find_archetypes(rows, 6, np.random.default_rng(0), epsilon=epsilon, rounds=500, tolerance=1e-9)
    assert (np.diff(result.losses) < 1e-6).all()
    assert result.mixtures.min() >= 0
    np.testing.assert_allclose(result.mixtures.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(result.mixtures @ rows, result.vectors)

    def duality_gap(vectors):
        """How much equation 7 could fall, to first order, if each archetype moved to the best row for it."""
        codes = SimplexCoder(vectors)(rows)
        residuals = rows - codes @ vectors
        descent = codes.T @ (residuals / np.maximum(np.linalg.norm(residuals, axis=1), epsilon)[:, None])
        return ((descent @ rows.T).max(axis=1) - np.vecdot(descent, vectors)).sum() / len(rows)

    assert duality_gap(result.vectors) < 1e-3 * result.losses[-1] < 0.01 * duality_gap(rows[:6])


def test_the_loss_is_as_low_as_that_of_spams():
    spams = pytest.importorskip("spams")
    rows, epsilon = cloud(), 0.5
    theirs = spams.archetypalAnalysis(np.asfortranarray(rows.T), p=10, robust=True, epsilon=epsilon, numThreads=1).T
    their_loss = huber(np.linalg.norm(rows - SimplexCoder(theirs)(rows) @ theirs, axis=1), epsilon).mean()
    ours = find_archetypes(rows, 10, np.random.default_rng(0), epsilon=epsilon, rounds=50)
    assert ours.losses[-1] < 1.03 * their_loss


@pytest.mark.parametrize("rows", [np.ones((20, 3)), np.eye(3), np.ones((1, 3))])
def test_too_few_different_rows_are_their_own_archetypes(rows):
    vectors = find_archetypes(rows, 5, np.random.default_rng(0)).vectors
    np.testing.assert_allclose(np.unique(vectors.round(6), axis=0), np.unique(rows, axis=0))
