"""A backbone under a head."""

from typing import Any

import chex
import flax.linen as nn
import jax

from cxr_jax.errors import UserError
from cxr_jax.models.heads import Head
from cxr_jax.models.layers import Activation

type Variables = dict[str, Any]  # a Flax tree: collection, then layer, then array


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
        summaries = self.head.summarise(Activation("features")(features))
        # Rounding would also round the gradients, and lose the small ones.
        if self.head.summary_dtype and not train:
            return summaries.astype(self.head.summary_dtype)
        return summaries

    def classify(self, summaries: jax.Array, *, train: bool) -> jax.Array:
        return self.head(summaries, train=train)

    def __call__(self, images: jax.Array, *, train: bool) -> jax.Array:
        return self.classify(self.summarise(images, train=train), train=train)
