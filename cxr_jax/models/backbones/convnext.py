"""ConvNeXt-Tiny (Liu et al. 2022), through any of its stages, without stochastic depth."""

from functools import partial

import flax.linen as nn
import jax

from cxr_jax.models.layers import Staged, conv, gelu
from cxr_jax.models.pretrained.weights import Weights

CONVNEXT_TINY = (3, 3, 9, 3)


def _norm(x: jax.Array, name: str) -> jax.Array:
    return nn.LayerNorm(epsilon=1e-6, use_fast_variance=False, name=name)(x)


def _patches(x: jax.Array, name: str, width: int, side: int) -> jax.Array:
    return conv(x, name, width, side, side, padded=False, bias=True)


class ConvNeXt(Staged):
    depths: tuple[int, ...]

    def block(self, x: jax.Array, name: str) -> tuple[jax.Array, jax.Array]:
        """Its output, and its hidden layer."""
        width = x.shape[-1]
        y = _norm(conv(x, f"{name}.conv_dw", None, 7, bias=True), f"{name}.norm")
        y = nn.Dense(4 * width, name=f"{name}.mlp.fc1")(y.reshape(-1, width))
        hidden = gelu(y)
        y = nn.Dense(width, name=f"{name}.mlp.fc2")(hidden)
        gamma = self.param(f"{name}.gamma", nn.initializers.constant(1e-6), (width,))
        return x + (y * gamma[None]).reshape(x.shape), hidden.reshape(*x.shape[:3], 4 * width)

    @nn.compact
    def stages_and_hidden(
        self, x: jax.Array, *, train: bool
    ) -> tuple[list[jax.Array], list[jax.Array]]:
        x, outputs, hidden_layers = _norm(_patches(x, "stem.0", 96, 4), "stem.1"), [], []
        for stage, depth in enumerate(self.depths):
            if stage:
                name = f"stages.{stage}.downsample"
                x = _patches(_norm(x, f"{name}.0"), f"{name}.1", 96 << stage, 2)
            for n in range(depth):
                x, hidden = self.block(x, f"stages.{stage}.blocks.{n}")
                hidden_layers.append(hidden)
            outputs.append(x)
        return outputs, hidden_layers

    def stages(self, x: jax.Array, *, train: bool) -> list[jax.Array]:
        return self.stages_and_hidden(x, train=train)[0]


CONVNEXT_TINY_WEIGHTS = Weights(
    name="convnext_tiny",
    backbone=partial(ConvNeXt, CONVNEXT_TINY),
    origin="timm/convnext_tiny.fb_in22k",
    licence="Apache-2.0",
    unused=("head.",),
    revision="342f2588bb2ea79d793d0712c9be16ec6ae0149a",
    sha256="2b40f8d53b566a8c08c0c75f93ff5ac6fa33bd213afb27ee40766af7ffe5943b",
)
