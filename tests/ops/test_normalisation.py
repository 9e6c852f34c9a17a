import jax.numpy as jnp
import numpy as np

from cxr_jax import ops
from tests.helpers import assert_matches_plain, normal


def test_padding_changes_neither_values_nor_gradients():
    real = np.arange(5) < 3

    def unpadded(x, scale, bias):
        x = x[:3]
        unit = (x - x.mean((0, 1, 2))) / jnp.sqrt(x.var((0, 1, 2)) + 1e-5)
        return unit * scale + bias

    assert_matches_plain(
        lambda x, scale, bias: ops.batch_norm(x, scale, bias, real, 1e-5, None)[0][:3],
        normal(5, 4, 6, 7) + 3,
        normal(7),
        normal(7) + 1,
        reference=unpadded,
    )
