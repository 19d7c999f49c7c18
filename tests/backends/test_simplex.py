import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamseg.backends.simplex import SimplexCoder


def problem(seed, width, count, rows=40):
    rng = np.random.default_rng(seed)
    spreads = rng.uniform(0.01, 1, width)
    return rng.normal(3, spreads, (count, width)), rng.normal(3, spreads * rng.uniform(0.1, 3, (rows, 1)))


def assert_optimal(codes, rows, atoms, locality):
    """The KKT conditions: feasible, and no atom has a lower gradient than those in use."""
    assert (codes >= 0).all()
    np.testing.assert_allclose(codes.sum(axis=1), 1, atol=1e-5)
    centre = atoms.mean(axis=0)
    atoms, rows = atoms - centre, rows - centre
    gradients = 2 * (codes @ atoms - rows) @ atoms.T + locality * ((rows[:, None] - atoms) ** 2).sum(axis=-1)
    excess = np.where(codes > 0, gradients - gradients.min(axis=1, keepdims=True), 0)
    assert excess.max() <= 1e-4 * atoms.var(axis=0).sum() + 1e-12


@given(st.integers(0, 999), st.integers(1, 40), st.integers(1, 200), st.sampled_from([0, 1e-3, 0.1, 2]))
def test_codes_meet_the_optimality_conditions(seed, width, count, locality):
    atoms, rows = problem(seed, width, count)
    assert_optimal(SimplexCoder(atoms, locality)(rows), rows, atoms, locality)


@pytest.mark.parametrize("locality", [0, 0.1])
@pytest.mark.parametrize("kind", ["repeated", "flat", "lattice", "one point", "tiny", "huge"])
def test_degenerate_dictionaries(kind, locality):
    atoms, rows = problem(0, 6, 30, 300)
    atoms, rows = {
        "repeated": (np.tile(atoms[:5], (6, 1)), rows),
        "flat": (atoms[:, :2] @ atoms[:2], rows),
        "lattice": (np.indices((4, 4, 4)).reshape(3, -1).T * 1.0, np.round(rows[:, :3] * 4) / 2 - 4),
        "one point": (np.ones((7, 6)), rows),
        "tiny": (atoms * 1e-4, rows * 1e-4),
        "huge": (atoms * 1e12, rows * 1e12),
    }[kind]
    assert_optimal(SimplexCoder(atoms, locality)(rows), rows, atoms, locality)


@pytest.mark.parametrize(("width", "count"), [(16, 120), (60, 2400)])
def test_it_finds_what_spams_finds(width, count):
    spams = pytest.importorskip("spams")
    atoms, rows = problem(1, width, count)
    ours = SimplexCoder(atoms)(rows)
    theirs = spams.decompSimplex(np.asfortranarray(rows.T), np.asfortranarray(atoms.T), numThreads=1).toarray().T
    objectives = [((rows - codes @ atoms) ** 2).sum(axis=1) for codes in (ours, theirs)]
    np.testing.assert_allclose(*objectives, rtol=1e-3, atol=1e-5)
    outside = objectives[1] > 0.1  # Inside the hull, many codes are equally good.
    assert outside.sum() > 10
    np.testing.assert_allclose(ours[outside], theirs[outside], atol=2e-3)


def test_locality_picks_the_neighbours_among_equally_good_codes():
    codes = SimplexCoder(np.arange(5.0)[:, None], 1e-3)(np.array([[2.25]]))
    np.testing.assert_allclose(codes, [[0, 0, 0.75, 0.25, 0]], atol=1e-3)


def test_a_code_does_not_depend_on_its_batch():
    atoms, rows = problem(2, 8, 100, 600)
    coder = SimplexCoder(atoms, 0.1)
    together = coder(rows)
    np.testing.assert_allclose(np.vstack([coder(row[None]) for row in rows[::9]]), together[::9], atol=1e-5)
    rows[3] = np.nan
    with_nan = coder(rows)
    assert np.isfinite(with_nan).all()
    np.testing.assert_allclose(with_nan[4:], together[4:], atol=1e-5)
    assert coder(rows[:0]).shape == (0, 100)
