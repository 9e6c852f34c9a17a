import flax.linen as nn
import numpy as np
import pytest

from cxr_jax import ops
from tests.helpers import assert_matches_plain, normal

GEOMETRIES = [(2, 2, 0), (3, 3, 0), (3, 2, 0), (3, 2, 1), (3, 1, 1)]


@pytest.mark.parametrize(("window", "stride", "padding"), GEOMETRIES)
@pytest.mark.parametrize(
    ("ours", "theirs"), [(ops.max_pool, nn.max_pool), (ops.avg_pool, nn.avg_pool)]
)
def test_pooling_matches_flax_even_with_ties(ours, theirs, window, stride, padding):
    assert_matches_plain(
        lambda x: ours(x, window, stride, padding),
        np.round(normal(2, 11, 14, 5)),
        reference=lambda x: theirs(x, (window,) * 2, (stride,) * 2, ((padding,) * 2,) * 2),
    )


def test_ceil_keeps_the_overhanging_window():
    x = normal(1, 8, 9, 2)
    y = ops.max_pool(x, 3, 2, ceil=True)
    assert y.shape == (1, 4, 4, 2)
    np.testing.assert_array_equal(y[0, -1, 0], x[0, 6:, :3].max((0, 1)))


def test_uncounted_padding_keeps_a_constant_image_constant():
    y = ops.avg_pool(np.ones((1, 5, 5, 1), np.float32), 3, 1, 1, count_padding=False)
    np.testing.assert_allclose(y, 1, rtol=1e-6)


@pytest.mark.parametrize("shape", [(6, 9), (7, 5), (2, 1)])
def test_cells_share_out_pixels_by_area(shape):
    x = normal(2, *shape, 4)
    cells = x.repeat(3, 1).repeat(3, 2).reshape(2, 3, shape[0], 3, shape[1], 4)
    mean, deviation = ops.cell_moments(x, 3)
    np.testing.assert_allclose(mean, cells.mean((2, 4)), atol=1e-5)
    np.testing.assert_allclose(deviation, cells.std((2, 4)), atol=2e-3)
