"""A backbone under a head, and what turns grey bytes into its input."""

from collections.abc import Sequence
from typing import NamedTuple

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp

from cxr_jax.errors import UserError
from cxr_jax.models.heads import Head
from cxr_jax.models.layers import Activation


class Network(nn.Module):
    """Normalised images (N, H, W, 3) to logits (N, classes)."""

    backbone: nn.Module
    head: Head
    freeze_backbone: bool = False

    @nn.compact
    def summarise(self, images: jax.Array, *, train: bool) -> jax.Array:
        """Everything before the head's first weight."""
        chex.assert_shape(images, (None, None, None, 3))
        features = self.backbone(images, train=train and not self.freeze_backbone)
        if not features.size:
            raise UserError(
                f"Images of {images.shape[1]} px are too small for this model. Raise data.image_size."
            )
        if self.freeze_backbone:
            features = jax.lax.stop_gradient(features)
        if self.head.centres_heat_maps:
            Activation("features_baseline")(features.mean((1, 2), keepdims=True))
        return self.head.summarise(Activation("features")(features))

    def classify(self, summaries: jax.Array, *, train: bool) -> jax.Array:
        return self.head(summaries, train=train)

    def __call__(self, images: jax.Array, *, train: bool) -> jax.Array:
        return self.classify(self.summarise(images, train=train), train=train)


class Normalisation(NamedTuple):
    """The channel means and deviations that a set of weights expects."""

    mean: Sequence[float] = (0.485, 0.456, 0.406)
    std: Sequence[float] = (0.229, 0.224, 0.225)

    def apply(self, grey: jax.Array) -> jax.Array:
        """(N, H, W) in [0, 1] to (N, H, W, 3)."""
        chex.assert_rank(grey, 3)
        mean, std = (jnp.array(values).reshape(1, 1, 1, 3) for values in self)
        return (grey[..., None] - mean) / std
