import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cxr_jax import ops
from cxr_jax.ops import dispatch, winograd
from tests.helpers import assert_close, assert_matches_plain, normal


def reference(x, kernel, strides=(1, 1), padding=((1, 1), (1, 1))):
    return jax.lax.conv_general_dilated(
        x,
        kernel,
        strides,
        padding,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=x.shape[-1] // kernel.shape[2],
    )


@pytest.mark.parametrize("tile", [2, 3, 4, 5, 6])
def test_every_winograd_tile_matches_in_value_and_gradient(tile):
    assert_matches_plain(
        lambda x, k: winograd.convolve(x, winograd.transform_kernel(k, tile)),
        normal(3, 13, 19, 130),
        normal(3, 3, 130, 67),
        reference=reference,
    )


@settings(max_examples=20)
@given(
    batch=st.integers(1, 5),
    size=st.tuples(st.integers(7, 23), st.integers(7, 23)),
    channels=st.sampled_from([1, 3, 5, 47]),
    window=st.sampled_from([(1, 1), (3, 3), (5, 5), (1, 7), (7, 1), (2, 2)]),
    stride=st.integers(1, 3),
    padded=st.booleans(),
    depthwise=st.booleans(),
)
def test_any_convolution_matches(batch, size, channels, window, stride, padded, depthwise):
    padding = tuple((w // 2 * padded,) * 2 for w in window)
    kernel = normal(*window, 1, channels) if depthwise else normal(*window, channels, 33)
    assert_matches_plain(
        lambda x, k: ops.conv(x, k, (stride, stride), padding),
        normal(batch, *size, channels),
        kernel,
        reference=lambda x, k: reference(x, k, (stride, stride), padding),
    )


@pytest.mark.parametrize("padding", [0, 1])
def test_blocked_winograd_matches(monkeypatch, padding):
    monkeypatch.setattr(dispatch, "BLOCK_BYTES", 1)
    x, kernel = normal(6, 49, 51, 40), normal(3, 3, 40, 48)
    assert winograd.choose_tile(x.shape, 48)
    assert_matches_plain(lambda x, k: ops.conv(x, k, padding=((padding,) * 2,) * 2), x, kernel)


@pytest.mark.parametrize(("pooling", "window"), [("max", 2), ("max", 3), ("average", 3)])
def test_stage_matches(monkeypatch, pooling, window):
    monkeypatch.setattr(dispatch, "BLOCK_BYTES", 1)
    layers = [(normal(3, 3, 3, 8), normal(8)), (normal(3, 3, 8, 9), normal(9))]
    assert_matches_plain(
        lambda x, p: ops.conv_stage(x, p, pooling, window), normal(4, 17, 20, 3), layers
    )


def test_per_example_gradients_through_vmap():
    x, kernel = normal(3, 1, 24, 24, 64), normal(3, 3, 64, 64)

    def gradients(convolve):
        loss = lambda k, x: jnp.sum(ops.avg_pool(convolve(x, k), 2) ** 2)  # noqa: E731
        return jax.jit(jax.vmap(jax.grad(loss), (None, 0)))(kernel, x)

    assert_close(
        gradients(lambda x, k: ops.conv(x, k, padding=((1, 1), (1, 1)))), gradients(reference)
    )


def test_plain_ops_allow_forward_mode():
    x, kernel = normal(1, 9, 9, 8), normal(3, 3, 8, 8)
    with ops.plain_ops():
        y, dy = jax.jvp(lambda x: ops.conv(x, kernel), (x,), (x,))
    np.testing.assert_allclose(y, dy)
