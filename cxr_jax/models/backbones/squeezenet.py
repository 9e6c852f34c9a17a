"""SqueezeNet 1.1 (Iandola et al. 2016)."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from cxr_jax import ops
from cxr_jax.models.layers import conv
from cxr_jax.models.pretrained.weights import Weights

_FIRE_WIDTHS = {3: 16, 4: 16, 6: 32, 7: 32, 9: 48, 10: 48, 11: 64, 12: 64}
_POOL_BEFORE = (3, 6, 9)


class SqueezeNet(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        x = ops.relu(conv(x, "features.0", 64, 3, 2, padded=False, bias=True))
        for n, width in _FIRE_WIDTHS.items():
            if n in _POOL_BEFORE:
                x = ops.max_pool(x, 3, 2, ceil=True)
            x = ops.relu(conv(x, f"features.{n}.squeeze", width, bias=True))
            expanded = [
                conv(x, f"features.{n}.expand{w}x{w}", 4 * width, w, bias=True) for w in (1, 3)
            ]
            x = ops.relu(jnp.concatenate(expanded, -1))
        return x


SQUEEZENET_WEIGHTS = Weights(
    name="squeezenet",
    backbone=SqueezeNet,
    origin="torchvision/squeezenet1_1",
    licence="BSD-3-Clause",
    unused=("classifier.",),
)
