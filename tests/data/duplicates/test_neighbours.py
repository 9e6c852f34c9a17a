import numpy as np

from cxr_jax.data.duplicates import neighbours
from cxr_jax.data.duplicates.detail import unit_length
from cxr_jax.data.duplicates.neighbours import Neighbours


def random_vectors(count, seed=0):
    return unit_length(np.random.default_rng(seed).normal(size=(count, 16)).astype(np.float32))


def test_close_vectors_are_found_when_the_centres_are_filed_too(monkeypatch):
    monkeypatch.setattr(neighbours, "_VECTORS_PER_CENTRE", 8)
    monkeypatch.setattr(neighbours, "_MAX_UNFILED", 40)
    vectors = random_vectors(2000)
    queries = unit_length(vectors + 0.05 * random_vectors(2000, seed=1))
    assert np.mean(Neighbours(vectors).nearest(queries) == np.arange(2000)) > 0.95


def test_a_query_passes_over_its_own_group():
    vectors = random_vectors(60)
    groups = np.arange(60) % 3
    expected = np.where(groups[:, None] == groups, -np.inf, vectors @ vectors.T)
    nearest, similarity = Neighbours(vectors).nearest_outside(vectors, groups, groups)
    np.testing.assert_array_equal(nearest, expected.argmax(1))
    np.testing.assert_allclose(similarity, expected.max(1), atol=1e-6)


def test_nothing_lies_outside_a_single_group():
    vectors = random_vectors(10)
    groups = np.zeros(10, int)
    _, similarity = Neighbours(vectors).nearest_outside(vectors, groups, groups)
    assert np.isneginf(similarity).all()
