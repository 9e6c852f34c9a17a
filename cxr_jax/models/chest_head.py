"""A linear head on a few statistics of each level's patches, for findings anywhere in the chest."""

import math
from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp

from cxr_jax.models.heads import StandardisingHead
from cxr_jax.models.layers import Activation
from cxr_jax.tasks import Task

_BIAS_GAIN = 0.15  # at the rate that suits the kernel, a plain bias would swing
_GAIN_OF_CLASSES, _GAIN_OF_ONE_FINDING = 0.2, 0.53
# The mean leaves out the crop's rim, which shows the shoulders, the abdomen and the markers.
_INNER_ROWS, _INNER_COLUMNS = (0.125, 0.8125), (0.125, 0.875)


def gain_for(task: Task) -> float:
    """The scale of the logits under which the recipes' rate and weight decay suit this task."""
    if task.exclusive:
        return _GAIN_OF_CLASSES
    # The loss is a mean over the findings, which weakens each one's gradient.
    return round(_GAIN_OF_ONE_FINDING * math.sqrt(len(task.classes)), 3)


def _span(shares: tuple[float, float], length: int) -> slice:
    return slice(round(shares[0] * length), round(shares[1] * length))


class ChestHead(StandardisingHead):
    """Its summary of an image is small enough to cache for a hundred thousand of them."""

    centres_heat_maps: ClassVar[bool] = True
    maps_by_place: ClassVar[bool] = True
    summary_dtype: ClassVar[str] = "float16"
    gain: float = _GAIN_OF_CLASSES

    def summarise(self, features: jax.Array) -> jax.Array:
        """`LungTrunk`'s (N, grid, grid, C + 1) to (N, 3, C)."""
        tokens = features[..., :-1].astype(jnp.float32)
        rows, columns = tokens.shape[1:3]
        inner = tokens[:, _span(_INNER_ROWS, rows), _span(_INNER_COLUMNS, columns)]
        deviation = jnp.sqrt(tokens.var((1, 2)) + 1e-6)
        return jnp.stack([inner.mean((1, 2)), deviation, tokens.max((1, 2))], 1)

    @nn.compact
    def __call__(self, features: jax.Array, *, train: bool) -> jax.Array:
        standard = self.standardised(jnp.asarray(features, jnp.float32))
        embedding = Activation("embedding")(standard.reshape(len(standard), -1))
        width = embedding.shape[-1]
        kernel = self.param("kernel", nn.initializers.zeros, (width, self.num_classes))
        bias = self.param("bias", nn.initializers.zeros, (self.num_classes,))
        return self.gain * (embedding @ kernel / math.sqrt(width) + _BIAS_GAIN * bias[None])
