"""DenseNet (Huang et al. 2017)."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from cxr_jax import ops
from cxr_jax.models.layers import Normalised, conv

_GROWTH = 32


class DenseNet(nn.Module):
    depths: tuple[int, ...]

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        layers = Normalised(train)
        x = ops.max_pool(layers.conv(x, ("features.conv0", "features.norm0"), 64, 7, 2), 3, 2, 1)
        for block, depth in enumerate(self.depths, start=1):
            for n in range(1, depth + 1):
                name = f"features.denseblock{block}.denselayer{n}"
                y = layers.conv(
                    layers.norm(x, f"{name}.norm1"), (f"{name}.conv1", f"{name}.norm2"), 4 * _GROWTH
                )
                x = jnp.concatenate([x, conv(y, f"{name}.conv2", _GROWTH, 3)], -1)
            if block < len(self.depths):
                name = f"features.transition{block}"
                # Averaging commutes with a 1×1 convolution, which then has a quarter of the pixels.
                x = conv(
                    ops.avg_pool(layers.norm(x, f"{name}.norm"), 2),
                    f"{name}.conv",
                    x.shape[-1] // 2,
                )
        return layers.norm(x, "features.norm5")
