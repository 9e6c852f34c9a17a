"""GoogLeNet (Szegedy et al. 2015) as torchvision has it: batch norm, and 3×3 in place of 5×5."""

import flax.linen as nn
import jax

from cxr_jax import ops
from cxr_jax.models.backbones.branches import (
    Branches,
    Unit,
    join,
)
from cxr_jax.models.pretrained.weights import CENTRED, Weights

# Widths: the 1×1 branch, the two layers of each 3×3 branch, and the pooled branch.
_BLOCKS = {
    "3a": (64, 96, 128, 16, 32, 32),
    "3b": (128, 128, 192, 32, 96, 64),
    "4a": (192, 96, 208, 16, 48, 64),
    "4b": (160, 112, 224, 24, 64, 64),
    "4c": (128, 128, 256, 24, 64, 64),
    "4d": (112, 144, 288, 32, 64, 64),
    "4e": (256, 160, 320, 32, 128, 128),
    "5a": (256, 160, 320, 32, 128, 128),
    "5b": (384, 192, 384, 48, 128, 128),
}
_POOL_BEFORE = {"3a": 3, "4a": 3, "5a": 2}


class GoogLeNet(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        root = Branches(train)
        x = ops.max_pool(root.chain(x, "conv1", Unit(64, 7, 2)), 3, 2, ceil=True)
        x = root.named(x, ("conv2", "conv3"), Unit(64), Unit(192, 3))
        for name, widths in _BLOCKS.items():
            if name in _POOL_BEFORE:
                x = ops.max_pool(x, _POOL_BEFORE[name], 2, ceil=True)
            b = root.at(f"inception{name}")
            x = join(
                b.chain(x, "branch1", Unit(widths[0])),
                b.chain(x, "branch2", Unit(widths[1]), Unit(widths[2], 3)),
                b.chain(x, "branch3", Unit(widths[3]), Unit(widths[4], 3)),
                b.chain(ops.max_pool(x, 3, 1, 1), "branch4.1", Unit(widths[5])),
            )
        return x


GOOGLENET_WEIGHTS = Weights(
    name="googlenet",
    backbone=GoogLeNet,
    origin="torchvision/googlenet",
    licence="BSD-3-Clause",
    unused=("fc.", "aux1.", "aux2."),
    normalisation=CENTRED,
)
