"""EfficientNet-B0 (Tan and Le 2019), without stochastic depth."""

import flax.linen as nn
import jax

from cxr_jax.models.layers import Normalised, conv
from cxr_jax.models.pretrained.weights import Weights

# Blocks, output width, window and first stride of each stage.
_STAGES = (
    (1, 16, 3, 1),
    (2, 24, 3, 2),
    (2, 40, 5, 2),
    (3, 80, 3, 2),
    (3, 112, 5, 1),
    (4, 192, 5, 2),
    (1, 320, 3, 1),
)
_EXPANSION = 6


def _squeeze_excite(x: jax.Array, name: str, width: int) -> jax.Array:
    summary = nn.swish(conv(x.mean((1, 2), keepdims=True), f"{name}.conv_reduce", width, bias=True))
    return x * nn.sigmoid(conv(summary, f"{name}.conv_expand", x.shape[-1], bias=True))


def _block(
    layers: Normalised, x: jax.Array, name: str, width: int, window: int, stride: int, expand: bool
) -> jax.Array:
    y = x
    if expand:
        y = layers.conv(
            y, (f"{name}.conv_pw", f"{name}.bn1"), _EXPANSION * x.shape[-1], then=nn.swish
        )
    y = layers.conv(
        y, (f"{name}.conv_dw", f"{name}.bn{1 + expand}"), None, window, stride, then=nn.swish
    )
    y = _squeeze_excite(y, f"{name}.se", x.shape[-1] // 4)
    projection = f"{name}.conv_pwl" if expand else f"{name}.conv_pw"
    y = layers.conv(y, (projection, f"{name}.bn{2 + expand}"), width, then=None)
    return x + y if x.shape == y.shape else y


class EfficientNetB0(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        layers = Normalised(train)
        x = layers.conv(x, ("conv_stem", "bn1"), 32, 3, 2, then=nn.swish)
        for stage, (depth, width, window, stride) in enumerate(_STAGES):
            for n in range(depth):
                x = _block(
                    layers, x, f"blocks.{stage}.{n}", width, window, 1 if n else stride, stage > 0
                )
        return layers.conv(x, ("conv_head", "bn2"), 1280, then=nn.swish)


EFFICIENTNET_B0_WEIGHTS = Weights(
    name="efficientnet_b0",
    backbone=EfficientNetB0,
    origin="timm/efficientnet_b0.ra_in1k",
    licence="Apache-2.0",
    unused=("classifier.",),
    revision="1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a",
    sha256="d569899762ea9b1384ee07f4af64805cf8caa1c55f9253ebb1080dc40e87a2cd",
)
