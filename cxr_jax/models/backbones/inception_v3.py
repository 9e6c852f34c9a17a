"""Inception-v3 (Szegedy et al. 2016), without its auxiliary classifier."""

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
from cxr_jax.models.pretrained.weights import CENTRED, Weights

_STEM = ("Conv2d_1a_3x3", "Conv2d_2a_3x3", "Conv2d_2b_3x3", "Conv2d_3b_1x1", "Conv2d_4a_3x3")


def _chain(b: Branches, x: jax.Array, name: str, *units: Unit) -> jax.Array:
    return b.chain(x, f"branch{name}", *units, numbering="_", first=1)


def _mixed(b: Branches, x: jax.Array, direct: int, pooled: int, *middle: jax.Array) -> jax.Array:
    smoothed = ops.avg_pool(x, 3, 1, 1)
    return join(
        _chain(b, x, "1x1", Unit(direct)), *middle, _chain(b, smoothed, "_pool", Unit(pooled))
    )


def _fine(b: Branches, x: jax.Array, pooled: int) -> jax.Array:
    wide = _chain(b, x, "5x5", Unit(48), Unit(64, 5))
    return _mixed(
        b, x, 64, pooled, wide, _chain(b, x, "3x3dbl", Unit(64), Unit(96, 3), Unit(96, 3))
    )


def _factorised(b: Branches, x: jax.Array, width: int) -> jax.Array:
    row, column = Unit(width, ROW_7), Unit(width, COLUMN_7)
    single = _chain(b, x, "7x7", Unit(width), row, Unit(192, COLUMN_7))
    double = _chain(b, x, "7x7dbl", Unit(width), column, row, column, Unit(192, ROW_7))
    return _mixed(b, x, 192, 192, single, double)


def _coarse(b: Branches, x: jax.Array) -> jax.Array:
    def fork(y: jax.Array, name: str) -> list[jax.Array]:
        return [
            _chain(b, y, f"{name}a", Unit(384, ROW_3)),
            _chain(b, y, f"{name}b", Unit(384, COLUMN_3)),
        ]

    single = fork(_chain(b, x, "3x3_1", Unit(384)), "3x3_2")
    double = fork(_chain(b, x, "3x3dbl", Unit(448), Unit(384, 3)), "3x3dbl_3")
    return _mixed(b, x, 320, 192, *single, *double)


class InceptionV3(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool) -> jax.Array:
        root = Branches(train)
        x = root.stem(x, _STEM)
        for letter, pooled in zip("bcd", (32, 64, 64), strict=True):
            x = _fine(root.at(f"Mixed_5{letter}"), x, pooled)
        b = root.at("Mixed_6a")
        x = join(
            _chain(b, x, "3x3", halving(384)),
            _chain(b, x, "3x3dbl", Unit(64), Unit(96, 3), halving(96)),
            ops.max_pool(x, 3, 2),
        )
        for letter, width in zip("bcde", (128, 160, 160, 192), strict=True):
            x = _factorised(root.at(f"Mixed_6{letter}"), x, width)
        b = root.at("Mixed_7a")
        x = join(
            _chain(b, x, "3x3", Unit(192), halving(320)),
            _chain(b, x, "7x7x3", Unit(192), Unit(192, ROW_7), Unit(192, COLUMN_7), halving(192)),
            ops.max_pool(x, 3, 2),
        )
        return _coarse(root.at("Mixed_7c"), _coarse(root.at("Mixed_7b"), x))


INCEPTION_V3_WEIGHTS = Weights(
    name="inception_v3",
    backbone=InceptionV3,
    origin="timm/inception_v3.tv_in1k",
    licence="Apache-2.0",
    unused=("fc.", "AuxLogits."),
    normalisation=CENTRED,
    revision="393d84cc85c467d8fbc0dc81a65c04e87a32572c",
    sha256="9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb",
)
