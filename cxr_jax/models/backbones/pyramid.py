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
    with_hidden: bool = False  # adds the means of the blocks' hidden layers

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        maps: list[jax.Array] = []
        for name, trunk in self.trunks:
            stages, hidden = trunk(name=name).stages_and_hidden(x, train=train)
            if not all(stage.size for stage in stages):
                return x[:, :0]
            maps += [moment for stage in stages for moment in ops.cell_moments(stage, _GRID)]
            if self.with_hidden:
                maps += [ops.cell_means(layer.astype(jnp.float32), _GRID) for layer in hidden]
        return jnp.concatenate(maps, -1)
