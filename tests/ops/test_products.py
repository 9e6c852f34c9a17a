import jax
import jax.numpy as jnp
import numpy as np
import pytest

from cxr_jax import ops


def relative_error(found, exact):
    return np.linalg.norm(np.asarray(found, np.float32) - exact) / np.linalg.norm(exact)


@pytest.mark.parametrize("inputs", [7, 24, 384])
def test_int8_products_are_close_at_any_width(inputs):
    rng = np.random.default_rng(inputs)
    rows, kernel = (rng.standard_normal(shape, np.float32) for shape in ((9, inputs), (inputs, 5)))
    rows[0] = 0
    found = ops.product(rows, ops.to_int8(kernel))
    assert found.dtype == np.float32
    assert relative_error(found, rows @ kernel) < 0.02
    assert not found[0].any()


def test_a_huge_channel_does_not_drown_the_others_in_int8():
    rng = np.random.default_rng(0)
    rows, kernel = (rng.standard_normal(shape, np.float32) for shape in ((50, 384), (384, 64)))
    rows[:, 3], kernel[3] = 100, 0
    # Rounded as they stand, the other channels would be off by 0.23.
    assert relative_error(ops.product(rows, ops.to_int8(kernel)), rows @ kernel) < 0.06


@pytest.mark.parametrize(("window", "stride"), [(3, 1), (1, 1), (3, 2)])
def test_a_bfloat16_kernel_gives_close_values_and_gradients(window, stride):
    rng = np.random.default_rng(0)
    shapes = ((4, 24, 24, 64), (window, window, 64, 64))
    x, kernel = (rng.standard_normal(shape, np.float32) for shape in shapes)

    def results(dtype):
        def convolve(x, kernel):
            y = ops.conv(x, kernel.astype(dtype), (stride, stride), ((window // 2,) * 2,) * 2)
            return y.astype(jnp.float32)

        y, pull_back = jax.vjp(convolve, x, kernel)
        return y, *pull_back(np.random.default_rng(1).standard_normal(y.shape, np.float32))

    both = jax.jit(results, static_argnums=0)
    for rounded, exact in zip(both("bfloat16"), both("float32"), strict=True):
        assert 0 < relative_error(rounded, exact) < 0.025
