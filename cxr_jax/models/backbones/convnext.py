"""ConvNeXt-Tiny (Liu et al. 2022), through any of its stages, without stochastic depth."""

import flax.linen as nn
import jax

from cxr_jax.models.layers import Staged, conv

CONVNEXT_TINY = (3, 3, 9, 3)


def _norm(x: jax.Array, name: str) -> jax.Array:
    return nn.LayerNorm(epsilon=1e-6, use_fast_variance=False, name=name)(x)


def _patches(x: jax.Array, name: str, width: int, side: int) -> jax.Array:
    return conv(x, name, width, side, side, padded=False, bias=True)


class ConvNeXt(Staged):
    depths: tuple[int, ...]

    def block(self, x: jax.Array, name: str) -> jax.Array:
        width = x.shape[-1]
        y = _norm(conv(x, f"{name}.conv_dw", None, 7, bias=True), f"{name}.norm")
        y = nn.Dense(4 * width, name=f"{name}.mlp.fc1")(y.reshape(-1, width))
        y = nn.Dense(width, name=f"{name}.mlp.fc2")(nn.gelu(y, approximate=False))
        gamma = self.param(f"{name}.gamma", nn.initializers.constant(1e-6), (width,))
        return x + (y * gamma[None]).reshape(x.shape)

    @nn.compact
    def stages(self, x: jax.Array, *, train: bool) -> list[jax.Array]:
        x, outputs = _norm(_patches(x, "stem.0", 96, 4), "stem.1"), []
        for stage, depth in enumerate(self.depths):
            if stage:
                name = f"stages.{stage}.downsample"
                x = _patches(_norm(x, f"{name}.0"), f"{name}.1", 96 << stage, 2)
            for n in range(depth):
                x = self.block(x, f"stages.{stage}.blocks.{n}")
            outputs.append(x)
        return outputs
