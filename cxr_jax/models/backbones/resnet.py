"""ResNet (He et al. 2016), with a bottleneck's stride on its 3×3 convolution."""

from functools import partial

import flax.linen as nn
import jax

from cxr_jax import ops
from cxr_jax.models.layers import Normalised, Staged
from cxr_jax.models.pretrained.weights import Weights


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


RESNET18_WEIGHTS = Weights(
    name="resnet18",
    backbone=partial(ResNet, (2, 2, 2, 2), bottleneck=False),
    origin="timm/resnet18.tv_in1k",
    licence="BSD-3-Clause",
    unused=("fc.",),
    revision="bbd144b3e5565108aad885f145491d11bc6ce807",
    sha256="694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81",
)


RESNET50_WEIGHTS = Weights(
    name="resnet50",
    backbone=partial(ResNet, (3, 4, 6, 3), bottleneck=True),
    origin="timm/resnet50.tv_in1k",
    licence="BSD-3-Clause",
    unused=("fc.",),
    revision="78f3ecfdb38e06d9b8397f662e7ab8fee96026fa",
    sha256="5d061a3c593d795bfe682d9b152bafbcf550579873492def3515b46db1189888",
)
