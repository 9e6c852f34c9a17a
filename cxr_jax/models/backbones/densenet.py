"""DenseNet (Huang et al. 2017)."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp

from cxr_jax import ops
from cxr_jax.models.layers import Normalised, conv
from cxr_jax.models.pretrained.weights import Weights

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


DENSENET121_WEIGHTS = Weights(
    name="densenet121",
    backbone=partial(DenseNet, (6, 12, 24, 16)),
    origin="timm/densenet121.tv_in1k",
    licence="Apache-2.0",
    unused=("classifier.",),
    revision="f0d0f2698a02cb133b09d48396db6e1e46fe9f3b",
    sha256="c894c6d9caa317a8ca1942986dee7a16a86c77734a4d691d2abe05389cfef358",
)


DENSENET201_WEIGHTS = Weights(
    name="densenet201",
    backbone=partial(DenseNet, (6, 12, 48, 32)),
    origin="timm/densenet201.tv_in1k",
    licence="Apache-2.0",
    unused=("classifier.",),
    revision="8d2e0f14ef7363343a1a15d6535db01e161ab3a9",
    sha256="0f5db56213cd09ba5b4c53ddcdab0ae1c9a11bbd8fc07f0da71b0c099b2fd971",
)
