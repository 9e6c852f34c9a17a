"""Xception (Chollet 2017)."""

import flax.linen as nn
import jax

from cxr_jax import ops
from cxr_jax.models.layers import Normalised, conv
from cxr_jax.models.pretrained.weights import CENTRED, Weights

# The widths of each block's separable convolutions. Those with two end in a pool.
_BLOCKS = ((128, 128), (256, 256), (728, 728), *[(728, 728, 728)] * 8, (728, 1024))


def _separable(layers: Normalised, x: jax.Array, name: str, norm: str, width: int) -> jax.Array:
    return layers.conv(
        conv(x, f"{name}.conv1", None, 3), (f"{name}.pointwise", norm), width, then=None
    )


def _block(layers: Normalised, x: jax.Array, number: int, widths: tuple[int, ...]) -> jax.Array:
    name, y = f"block{number}", x
    for n, width in enumerate(widths):
        position = 3 * n + (number > 1)  # the first block's input has had its ReLU
        y = ops.relu(y) if position else y
        y = _separable(layers, y, f"{name}.rep.{position}", f"{name}.rep.{position + 1}", width)
    if len(widths) == 3:
        return x + y
    skip = layers.conv(x, (f"{name}.skip", f"{name}.skipbn"), widths[-1], 1, 2, then=None)
    return skip + ops.max_pool(y, 3, 2, 1)


class Xception(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        layers = Normalised(train)
        x = layers.conv(x, ("conv1", "bn1"), 32, 3, 2, padded=False)
        x = layers.conv(x, ("conv2", "bn2"), 64, 3, padded=False)
        for number, widths in enumerate(_BLOCKS, start=1):
            x = _block(layers, x, number, widths)
        x = ops.relu(_separable(layers, x, "conv3", "bn3", 1536))
        return ops.relu(_separable(layers, x, "conv4", "bn4", 2048))


XCEPTION_WEIGHTS = Weights(
    name="xception",
    backbone=Xception,
    origin="timm/legacy_xception.tf_in1k",
    licence="Apache-2.0",
    unused=("fc.",),
    normalisation=CENTRED,
)
