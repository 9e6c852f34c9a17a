"""A linear head on a few statistics of each level's patches, for findings anywhere in the chest."""

import math
from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp

from cxr_jax.models.heads import StandardisingHead
from cxr_jax.models.layers import Activation

_BIAS_GAIN = 0.3  # at the rate that suits the kernel, a plain bias would swing


class ChestHead(StandardisingHead):
    """Its summary of an image is small enough to cache for a hundred thousand of them."""

    centres_heat_maps: ClassVar[bool] = True
    maps_by_place: ClassVar[bool] = True
    summary_dtype: ClassVar[str] = "float16"
    gain: float = 1.0

    def summarise(self, features: jax.Array) -> jax.Array:
        """`LungTrunk`'s (N, grid, grid, C + 1) to (N, 3, C)."""
        patches = features.reshape(len(features), -1, features.shape[-1]).astype(jnp.float32)
        tokens = patches[..., :-1]
        mean = tokens.mean(1)
        deviation = jnp.sqrt(tokens.var(1) + 1e-6)
        return jnp.stack([mean, deviation, tokens.max(1)], 1)

    @nn.compact
    def __call__(self, features: jax.Array, *, train: bool) -> jax.Array:
        standard = self.standardised(jnp.asarray(features, jnp.float32))
        embedding = Activation("embedding")(standard.reshape(len(standard), -1))
        width = embedding.shape[-1]
        kernel = self.param("kernel", nn.initializers.zeros, (width, self.num_classes))
        bias = self.param("bias", nn.initializers.zeros, (self.num_classes,))
        return self.gain * (embedding @ kernel / math.sqrt(width) + _BIAS_GAIN * bias[None])
