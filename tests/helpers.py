import jax
import numpy as np

from cxr_jax import ops


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def assert_close(actual, expected, tolerance=1e-4):
    """Every leaf agrees to `tolerance` of its largest value."""
    for ours, theirs in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert np.shape(ours) == np.shape(theirs)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * np.abs(theirs).max())


def assert_matches_plain(function, *arguments, reference=None):
    """Value and gradients equal those of `reference`, or else of the untuned path."""

    def evaluate(f):
        def both(*arguments):
            y, pullback = jax.vjp(f, *arguments)
            return y, pullback(normal(*y.shape))

        return jax.jit(both)(*arguments)

    actual = evaluate(function)
    with ops.plain_ops():
        assert_close(actual, evaluate(reference or function))
