"""Matrix products in the precision of their weights: float32, bfloat16 or 8-bit integers."""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

_LARGEST_INT8 = 127
_MIXED_CHANNELS = 64  # more would cost time, and fewer would leave a larger error


class Int8Kernel(NamedTuple):
    """A dense layer's kernel, as `to_int8` rounds it."""

    steps: jax.Array  # int8 (inputs, outputs)
    step_sizes: jax.Array  # float32 (1, outputs)


@functools.cache  # one constant, so that XLA rounds the rows that several kernels read only once
def _hadamard(side: int) -> np.ndarray:
    """An orthogonal matrix whose entries all have the same size. `side` is a power of two."""
    from scipy.linalg import hadamard  # imported late, as only int8 needs it

    return (hadamard(side) / math.sqrt(side)).astype(np.float32)


def _rounded_rows(rows: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Each row as int8 steps, and the size of its step.

    A transformer has a few huge channels, which would leave the others only a few steps. So
    neighbouring channels are mixed first. Mixing both factors alike leaves their product as it is.
    """
    side = math.gcd(rows.shape[-1], _MIXED_CHANNELS)
    mixed = (rows.reshape(-1, side) @ _hadamard(side)).reshape(rows.shape)
    step_sizes = jnp.abs(mixed).max(-1, keepdims=True) / _LARGEST_INT8 + 1e-30
    return jnp.round(mixed * (1 / step_sizes)).astype(jnp.int8), step_sizes


@jax.jit
def to_int8(kernel: jax.Array) -> Int8Kernel:
    steps, step_sizes = _rounded_rows(kernel.T)
    return Int8Kernel(steps.T, step_sizes.T)


def product(rows: jax.Array, kernel: jax.Array | Int8Kernel) -> jax.Array:
    """`rows @ kernel` in float32, with the rows rounded as the kernel is."""
    if not isinstance(kernel, Int8Kernel):
        return jnp.matmul(rows.astype(kernel.dtype), kernel, preferred_element_type=jnp.float32)
    steps, step_sizes = _rounded_rows(rows)
    sums = jnp.matmul(steps, kernel.steps, preferred_element_type=jnp.int32)
    return sums * step_sizes * kernel.step_sizes
