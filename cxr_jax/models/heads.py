"""Heads: from a backbone's feature map (N, H, W, C) to logits."""

import functools
import math
from collections.abc import Callable
from typing import ClassVar

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from cxr_jax import ops
from cxr_jax.models.layers import Activation, Curve, Normalised, conv

SCALING = "scaling"  # the collection that is measured on the training part before the first step
_ROWS_AT_ONCE = 256

type Moments = dict[str, np.ndarray]  # sums over rows, so those of two sets of rows add up


def _dense(x: jax.Array, name: str, features: int) -> jax.Array:
    # Glorot is the default of Keras and of MATLAB, in which the papers were written.
    return nn.Dense(features, kernel_init=nn.initializers.glorot_uniform(), name=name)(x)


def _dropout(x: jax.Array, rate: float, train: bool) -> jax.Array:
    return nn.Dropout(rate, deterministic=not train)(x)


def _flatten(x: jax.Array) -> jax.Array:
    return x.reshape(len(x), -1)


class SpatialAttention(nn.Module):
    """Woo et al.'s spatial attention: (N, H, W, C) to a map (N, H, W, 1) between 0 and 1."""

    @nn.compact
    def __call__(self, features: jax.Array) -> jax.Array:
        chex.assert_rank(features, 4)
        summary = jnp.stack([features.mean(-1), features.max(-1)], -1)
        return Activation("attention")(nn.sigmoid(conv(summary, "conv", 1, 7)))


class Head(nn.Module):
    """Subclasses give the embedding; the last layer is the same for all."""

    num_classes: int
    # Standardised inputs leave the sign of Grad-CAM's sum arbitrary, and many maps would be empty.
    centres_heat_maps: ClassVar[bool] = False
    # Grad-CAM averages the gradient over places, which hides those behind a maximum or a deviation.
    maps_by_place: ClassVar[bool] = False
    summary_dtype: ClassVar[str | None] = None  # what summaries are rounded to, and cached in

    def summarise(self, features: jax.Array) -> jax.Array:
        """What `__call__` takes. It has no weights, so on a frozen backbone it is computed once."""
        return features

    def embed(self, features: jax.Array, train: bool) -> jax.Array:
        raise NotImplementedError

    def before_logits(self, embedding: jax.Array, train: bool) -> jax.Array:
        return embedding

    @nn.compact
    def __call__(self, features: jax.Array, *, train: bool) -> jax.Array:
        embedding = Activation("embedding")(self.embed(features, train))
        return _dense(self.before_logits(embedding, train), "logits", self.num_classes)


class FlattenHead(Head):
    dropout: float = 0.5

    def embed(self, features: jax.Array, train: bool) -> jax.Array:
        return nn.relu(_dense(_dropout(_flatten(features), self.dropout, train), "hidden", 256))


class AttentionHead(FlattenHead):
    """The attention map is one more channel beside the features; it does not multiply them."""

    keep_features: bool = True

    def embed(self, features: jax.Array, train: bool) -> jax.Array:
        attention = SpatialAttention(name="attention")(features)
        joined = jnp.concatenate([features, attention], -1) if self.keep_features else attention
        return super().embed(joined, train)


class RENetHead(Head):
    def embed(self, features: jax.Array, train: bool) -> jax.Array:
        wide = nn.relu(_dense(_flatten(features), "wide", 1000))
        return nn.relu(_dense(_dropout(wide, 0.5, train), "hidden", 64))

    def before_logits(self, embedding: jax.Array, train: bool) -> jax.Array:
        return _dropout(embedding, 0.2, train)


class PooledHead(Head):
    def embed(self, features: jax.Array, train: bool) -> jax.Array:
        return nn.relu(_dense(features.mean((1, 2)), "hidden", 64))


class LuzHead(Head):
    def embed(self, features: jax.Array, train: bool) -> jax.Array:
        layers = Normalised(train, epsilon=1e-3)
        x = _dropout(layers.norm(features.mean((1, 2)), "pooled_norm", None), 0.7, train)
        x = _dropout(layers.norm(_dense(x, "wide", 512), "wide_norm", nn.swish), 0.5, train)
        return layers.norm(_dense(x, "hidden", 128), "hidden_norm", nn.swish)


class NCOVnetHead(Head):
    def embed(self, features: jax.Array, train: bool) -> jax.Array:
        pooled = ops.avg_pool(features, min(4, *features.shape[1:3]))
        return nn.relu(_dense(_flatten(pooled), "hidden", 256))

    def before_logits(self, embedding: jax.Array, train: bool) -> jax.Array:
        return _dropout(embedding, 0.5, train)


class StandardisingHead(Head):
    """A head that reads its summaries against their centre and spread in the training rows."""

    @nn.nowrap
    def moments_of(self, summaries: np.ndarray, rows: np.ndarray) -> Moments:
        sums, squares = np.zeros((2, 1, *summaries.shape[1:]))
        for block in np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1):
            values = summaries[block].astype(np.float64)
            sums += values.sum(0)
            squares += np.square(values).sum(0)
        return {"count": np.array(len(rows)), "sums": sums, "squares": squares}

    @nn.nowrap
    def scaling_from(self, moments: Moments) -> dict[str, np.ndarray]:
        """The variables of the collection `SCALING`."""
        centre = moments["sums"] / moments["count"]
        spread = np.sqrt((moments["squares"] / moments["count"] - centre**2).clip(0))
        spread += 0.1 * spread.mean() + 1e-6  # a channel that hardly fires stays quiet
        return {"centre": centre.astype(np.float32), "spread": spread.astype(np.float32)}

    @nn.nowrap
    def standardised(self, summaries: jax.Array) -> jax.Array:
        shape = (1, *summaries.shape[1:])
        centre = self.variable(SCALING, "centre", jnp.zeros, shape).value
        spread = self.variable(SCALING, "spread", jnp.ones, shape).value
        return (summaries - centre) / spread


class StatisticsHead(StandardisingHead):
    """Logistic regression on each channel's regional means, and its overall mean and deviation."""

    centres_heat_maps: ClassVar[bool] = True
    with_deviation: bool = True
    frequency: float = 1.0
    cosine_weight: float = 0.5

    def summarise(self, features: jax.Array) -> jax.Array:
        mean, deviation = ops.cell_moments(features, 1)
        parts = [ops.cell_means(features, 3), mean]
        if self.with_deviation:
            parts.append(deviation)
        x = jnp.concatenate([part.reshape(len(part), -1, part.shape[-1]) for part in parts], 1)
        return x * jax.lax.rsqrt(jnp.abs(x) + 1e-3)  # a signed square root that is smooth at 0

    def embed(self, features: jax.Array, train: bool) -> jax.Array:
        z = self.frequency * self.standardised(features)
        # Sines and cosines bound outliers, and let each statistic act through a curve.
        sines = Curve(jnp.sin)(z)
        cosines = Curve(jnp.cos)(z) - math.exp(-(self.frequency**2) / 2)  # centred for a normal z
        waves = jnp.stack([sines, self.cosine_weight * cosines], -1)
        weights = np.ones(features.shape[1], np.float32)
        weights[:9] = 1 / 3  # the nine regions count as one
        return _flatten(waves * weights[None, :, None, None]) / math.sqrt(features.shape[-1])


HEADS: dict[str, Callable[[int], Head]] = {
    "attention": AttentionHead,
    "attention_only": functools.partial(AttentionHead, keep_features=False),
    "flatten": FlattenHead,
    "flatten_light": functools.partial(FlattenHead, dropout=0.4),
    "renet": RENetHead,
    "pooled": PooledHead,
    "luz": LuzHead,
    "ncovnet": NCOVnetHead,
    "statistics": StatisticsHead,
    "waves": functools.partial(
        StatisticsHead, with_deviation=False, frequency=1.3, cosine_weight=1.0
    ),
}
