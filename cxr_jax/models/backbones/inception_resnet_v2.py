"""Inception-ResNet-v2 (Szegedy et al. 2017)."""

from collections.abc import Sequence

import flax.linen as nn
import jax

from cxr_jax import ops
from cxr_jax.models.backbones.branches import (
    COLUMN_3,
    COLUMN_7,
    ROW_3,
    ROW_7,
    Branches,
    Unit,
    halving,
    join,
)
from cxr_jax.models.layers import conv
from cxr_jax.models.pretrained.weights import CENTRED, Weights

Chains = Sequence[Sequence[Unit]]

_STEM = ("conv2d_1a", "conv2d_2a", "conv2d_2b", "conv2d_3b", "conv2d_4a")
_MIXED_5B = ([Unit(96)], [Unit(48), Unit(64, 5)], [Unit(64), Unit(96, 3), Unit(96, 3)])
_FINE = ([Unit(32)], [Unit(32), Unit(32, 3)], [Unit(32), Unit(48, 3), Unit(64, 3)])
_MIXED_6A = ([halving(384)], [Unit(256), Unit(256, 3), halving(384)])
_MIDDLE = ([Unit(192)], [Unit(128), Unit(160, ROW_7), Unit(192, COLUMN_7)])
_MIXED_7A = (
    [Unit(256), halving(384)],
    [Unit(256), halving(288)],
    [Unit(256), Unit(288, 3), halving(320)],
)
_COARSE = ([Unit(192)], [Unit(192), Unit(224, ROW_3), Unit(256, COLUMN_3)])


def _parallel(b: Branches, x: jax.Array, chains: Chains) -> list[jax.Array]:
    return [b.chain(x, f"branch{n}", *units) for n, units in enumerate(chains)]


def _residual(b: Branches, x: jax.Array, chains: Chains, scale: float) -> jax.Array:
    return x + scale * conv(
        join(*_parallel(b, x, chains)), f"{b.prefix}conv2d", x.shape[-1], bias=True
    )


class InceptionResNetV2(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        root = Branches(train)
        x = root.stem(x, _STEM)
        b, smoothed = root.at("mixed_5b"), ops.avg_pool(x, 3, 1, 1, count_padding=False)
        x = join(*_parallel(b, x, _MIXED_5B), b.chain(smoothed, "branch3.1", Unit(64)))
        for n in range(10):
            x = ops.relu(_residual(root.at(f"repeat.{n}"), x, _FINE, 0.17))
        x = join(*_parallel(root.at("mixed_6a"), x, _MIXED_6A), ops.max_pool(x, 3, 2))
        for n in range(20):
            x = ops.relu(_residual(root.at(f"repeat_1.{n}"), x, _MIDDLE, 0.1))
        x = join(*_parallel(root.at("mixed_7a"), x, _MIXED_7A), ops.max_pool(x, 3, 2))
        for n in range(9):
            x = ops.relu(_residual(root.at(f"repeat_2.{n}"), x, _COARSE, 0.2))
        return root.chain(_residual(root.at("block8"), x, _COARSE, 1), "conv2d_7b", Unit(1536))


INCEPTION_RESNET_V2_WEIGHTS = Weights(
    name="inception_resnet_v2",
    backbone=InceptionResNetV2,
    origin="timm/inception_resnet_v2.tf_in1k",
    licence="Apache-2.0",
    unused=("classif.",),
    normalisation=CENTRED,
    revision="836b07d7d599da247de92f148c7a07fda18afced",
    sha256="dbea26b13a5fc8351919fed6a94222c0577ce324b2765fd081a798f837ca9d72",
)
