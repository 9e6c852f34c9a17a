"""MobileNet v1 (Howard et al. 2017)."""

import flax.linen as nn
import jax

from cxr_jax.models.layers import Normalised
from cxr_jax.models.pretrained.weights import CENTRED, Weights

_DEPTHS = (1, 2, 2, 6, 2)


class MobileNet(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        layers = Normalised(train)
        x = layers.conv(x, ("conv_stem", "bn1"), 32, 3, 2, then=nn.relu6)
        for stage, depth in enumerate(_DEPTHS):
            for n in range(depth):
                name, stride = f"blocks.{stage}.{n}", 2 if stage and not n else 1
                x = layers.conv(
                    x, (f"{name}.conv_dw", f"{name}.bn1"), None, 3, stride, then=nn.relu6
                )
                x = layers.conv(x, (f"{name}.conv_pw", f"{name}.bn2"), 64 << stage, then=nn.relu6)
        return x


MOBILENET_WEIGHTS = Weights(
    name="mobilenet",
    backbone=MobileNet,
    origin="timm/mobilenetv1_100.ra4_e3600_r224_in1k",
    licence="Apache-2.0",
    unused=("classifier.",),
    normalisation=CENTRED,
    revision="main",
)
