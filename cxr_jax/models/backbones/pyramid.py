"""Several depths of several pretrained trunks, as one feature map."""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp

from cxr_jax import ops
from cxr_jax.models.layers import Staged

_GRID = 12


class Pyramid(nn.Module):
    """Each channel of each stage gives its mean and its deviation in every cell of a 12×12 grid.

    Radiographs differ in texture more than in objects, so early stages tell more than the last.
    """

    trunks: tuple[tuple[str, Callable[..., Staged]], ...]  # each under the name of its weights

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        stages = [s for name, trunk in self.trunks for s in trunk(name=name).stages(x, train=train)]
        if not all(stage.size for stage in stages):
            return x[:, :0]
        return jnp.concatenate([m for stage in stages for m in ops.cell_moments(stage, _GRID)], -1)
