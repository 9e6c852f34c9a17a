"""COVID-RENet-1 and -2 (Khan et al. 2021): blocks that end in a region or an edge operation."""

import functools
from collections.abc import Callable

import flax.linen as nn
import jax

from cxr_jax import ops
from cxr_jax.models.backbones.vgg import VGG16, WIDTHS, layer_names
from cxr_jax.models.layers import NEW, Normalised, conv, conv_stage

POOLING_VARIANTS = {
    "": ("average", "max", "average", "max"),
    "_average": ("average",) * 4,
    "_max": ("max",) * 4,
    "_strided": ("strided",) * 4,
}
_POOLS: dict[str, Callable[..., jax.Array]] = {"average": ops.avg_pool, "max": ops.max_pool}


class RENet(nn.Module):
    """Each convolution has the name, and so the ImageNet weights, of VGG16's in the same place."""

    depths: tuple[int, ...]
    batch_norm: bool
    pooling: tuple[str, ...] = POOLING_VARIANTS[""]
    windows: tuple[int, ...] = (2, 2, 3, 3)

    def region_edge_block(self, x: jax.Array, block: int, train: bool) -> jax.Array:
        names = layer_names(VGG16, block)[: self.depths[block]]
        pooling, window = self.pooling[block], self.windows[block]
        if pooling in _POOLS and not self.batch_norm:
            return conv_stage(x, names, WIDTHS[block], pooling, window)
        rows, columns = x.shape[1] // window, x.shape[2] // window
        for name in names:
            stride = window if pooling == "strided" and name == names[-1] else 1
            x = conv(x, name, WIDTHS[block], 3, stride, bias=True)
            x = Normalised(train).norm(x, f"{NEW}{name}") if self.batch_norm else ops.relu(x)
        # A strided convolution rounds up where a pool rounds down.
        return _POOLS[pooling](x, window) if pooling in _POOLS else x[:, :rows, :columns]

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        for block in range(len(self.depths)):
            x = self.region_edge_block(x, block, train)
        return x


RENET1 = functools.partial(RENet, (2, 2, 2, 2), batch_norm=True)
RENET2 = functools.partial(RENet, (2, 2, 3, 3), batch_norm=False)
