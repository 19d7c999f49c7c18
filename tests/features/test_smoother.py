import numpy as np
import pytest

from streamseg.features.smoother import smooth_clips


def test_each_hop_gets_the_mean_of_the_second_around_it():
    vectors = np.random.default_rng(0).random((2, 40, 3), np.float32)
    smoothed = smooth_clips(vectors, np.ones((2, 40), bool))
    assert smoothed[:, 20] == pytest.approx(vectors[:, 16:26].mean(axis=1), abs=1e-6)


def test_neither_silence_nor_the_edges_colour_their_neighbours():
    audible = np.arange(40)[None] < 25
    vectors = np.where(audible, 1, -5).astype(np.float32)[..., None]
    assert smooth_clips(vectors, audible)[audible] == pytest.approx(1, abs=0.01)
