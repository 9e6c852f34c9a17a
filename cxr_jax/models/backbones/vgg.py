"""VGG (Simonyan and Zisserman 2015), through any of its pools."""

import flax.linen as nn
import jax

from cxr_jax.models.layers import conv_stage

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
