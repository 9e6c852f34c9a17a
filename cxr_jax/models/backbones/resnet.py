"""ResNet (He et al. 2016), with a bottleneck's stride on its 3×3 convolution."""

import flax.linen as nn
import jax

from cxr_jax import ops
from cxr_jax.models.layers import Normalised, Staged


class ResNet(Staged):
    depths: tuple[int, ...]
    bottleneck: bool

    def block(
        self, layers: Normalised, x: jax.Array, name: str, width: int, stride: int
    ) -> jax.Array:
        plan = (
            [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
            if self.bottleneck
            else [(width, 3, stride), (width, 3, 1)]
        )
        y = x
        for n, shape in enumerate(plan, start=1):
            y = layers.conv(
                y,
                (f"{name}.conv{n}", f"{name}.bn{n}"),
                *shape,
                then=ops.relu if n < len(plan) else None,
            )
        if stride > 1 or x.shape[-1] != y.shape[-1]:
            x = layers.conv(
                x,
                (f"{name}.downsample.0", f"{name}.downsample.1"),
                y.shape[-1],
                1,
                stride,
                then=None,
            )
        return ops.relu(x + y)

    @nn.compact
    def stages(self, x: jax.Array, *, train: bool) -> list[jax.Array]:
        layers, outputs = Normalised(train), []
        x = ops.max_pool(layers.conv(x, ("conv1", "bn1"), 64, 7, 2), 3, 2, 1)
        for stage, depth in enumerate(self.depths):
            for n in range(depth):
                x = self.block(
                    layers, x, f"layer{stage + 1}.{n}", 64 << stage, 2 if stage and not n else 1
                )
            outputs.append(x)
        return outputs
