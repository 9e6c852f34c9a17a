"""What the Inception family shares: parallel chains of convolution, batch norm and ReLU."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp

from cxr_jax import ops
from cxr_jax.models.layers import Normalised, Window

ROW_7, COLUMN_7, ROW_3, COLUMN_3 = (1, 7), (7, 1), (1, 3), (3, 1)


class Unit(NamedTuple):
    features: int
    window: Window = 1
    stride: int = 1
    padded: bool = True


def halving(features: int) -> Unit:
    return Unit(features, 3, 2, padded=False)


def join(*branches: jax.Array) -> jax.Array:
    return jnp.concatenate(branches, -1)


@dataclasses.dataclass(frozen=True)
class Branches:
    """Builds chains inside the block `prefix`."""

    train: bool
    prefix: str = ""

    def at(self, block: str) -> "Branches":
        return Branches(self.train, f"{block}.")

    def named(self, x: jax.Array, names: Sequence[str], *units: Unit) -> jax.Array:
        layers = Normalised(self.train, epsilon=1e-3)
        for name, unit in zip(names, units, strict=True):
            pair = (f"{self.prefix}{name}.conv", f"{self.prefix}{name}.bn")
            x = layers.conv(x, pair, unit.features, unit.window, unit.stride, padded=unit.padded)
        return x

    def chain(
        self, x: jax.Array, name: str, *units: Unit, numbering: str = ".", first: int = 0
    ) -> jax.Array:
        """A single unit has the chain's own name; several are numbered after it."""
        numbered = [f"{name}{numbering}{first + n}" for n in range(len(units))]
        return self.named(x, numbered if len(units) > 1 else [name], *units)

    def stem(self, x: jax.Array, names: Sequence[str]) -> jax.Array:
        x = self.named(x, names[:3], halving(32), Unit(32, 3, padded=False), Unit(64, 3))
        x = self.named(ops.max_pool(x, 3, 2), names[3:], Unit(80), Unit(192, 3, padded=False))
        return ops.max_pool(x, 3, 2)
