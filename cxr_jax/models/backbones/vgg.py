"""VGG (Simonyan and Zisserman 2015), through any of its pools."""

from functools import partial

import flax.linen as nn
import jax

from cxr_jax.models.layers import conv_stage
from cxr_jax.models.pretrained.weights import Weights

VGG16 = (2, 2, 3, 3, 3)
VGG19 = (2, 2, 4, 4, 4)
WIDTHS = (64, 128, 256, 512, 512)


def layer_names(depths: tuple[int, ...], block: int) -> list[str]:
    """PyTorch numbers every convolution, ReLU and pool in one sequence."""
    first = 2 * sum(depths[:block]) + block
    return [f"features.{first + 2 * position}" for position in range(depths[block])]


class VGG(nn.Module):
    depths: tuple[int, ...]

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        for block in range(len(self.depths)):
            x = conv_stage(x, layer_names(self.depths, block), WIDTHS[block], "max", 2)
        return x


VGG16_WEIGHTS = Weights(
    name="vgg16",
    backbone=partial(VGG, VGG16),
    origin="timm/vgg16.tv_in1k",
    licence="BSD-3-Clause",
    unused=("pre_logits.", "head."),
    revision="b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
    sha256="57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
)


VGG19_WEIGHTS = Weights(
    name="vgg19",
    backbone=partial(VGG, VGG19),
    origin="timm/vgg19.tv_in1k",
    licence="BSD-3-Clause",
    unused=("pre_logits.", "head."),
    revision="main",
)
