"""Batch normalisation whose statistics span all devices and leave padding out."""

import functools
import math

import jax
import jax.numpy as jnp


def _sums(*arrays: jax.Array) -> jax.Array:
    """Arrays (N, ..., C) to each example's sums, (arrays, N, C). Masking those is then cheap."""
    return jnp.stack([x.reshape(len(x), -1, x.shape[-1]).sum(1) for x in arrays])


def _over_devices(x: jax.Array, axis_name: str | None) -> jax.Array:
    return jax.lax.psum(x, axis_name) if axis_name else x


def _spread(values: jax.Array, like: jax.Array) -> jax.Array:
    """(C,) or (N, C), shaped to broadcast against `like`."""
    return values.reshape(-1, *[1] * (like.ndim - 2), like.shape[-1])


def _forward(
    x: jax.Array,
    scale: jax.Array,
    bias: jax.Array,
    real: jax.Array,
    epsilon: float,
    axis_name: str | None,
) -> tuple[tuple[jax.Array, ...], tuple[jax.Array, ...]]:
    count = jnp.maximum(_over_devices(real.sum(), axis_name) * math.prod(x.shape[1:-1]), 1)
    wide = x.astype(jnp.float32)
    sums = jnp.where(real[None, :, None], _sums(wide, wide * wide), 0).sum(1)
    mean, square = _over_devices(sums, axis_name) / count
    variance = jnp.maximum(square - mean * mean, 0)  # in one pass, as Flax computes it
    inverse = jax.lax.rsqrt(variance + epsilon)
    y = (wide - _spread(mean, x)) * _spread(inverse * scale, x) + _spread(bias, x)
    return (y.astype(x.dtype), mean, variance), (x, scale, real, mean, inverse, count)


@functools.partial(jax.custom_vjp, nondiff_argnums=(4, 5))
def batch_norm(
    x: jax.Array,
    scale: jax.Array,
    bias: jax.Array,
    real: jax.Array,
    epsilon: float,
    axis_name: str | None,
) -> tuple[jax.Array, ...]:
    """Normalises channels by the examples marked in `real` (N,). Returns (y, mean, variance).

    No gradient flows through the returned statistics, and the loss must ignore the padding.
    """
    return _forward(x, scale, bias, real, epsilon, axis_name)[0]


def _backward(
    epsilon: float,
    axis_name: str | None,
    saved: tuple[jax.Array, ...],
    cotangents: tuple[jax.Array, ...],
) -> tuple[jax.Array | None, ...]:
    x, scale, real, mean, inverse, count = saved
    dy, wide = cotangents[0].astype(jnp.float32), x.astype(jnp.float32)
    dbias, product = _sums(dy, dy * wide).sum(1)
    dscale = (product - mean * dbias) * inverse
    shift, stretch = _over_devices(jnp.stack([dbias, dscale]), axis_name) / count
    gain = real[:, None] * (inverse * scale)[None]
    centred = wide - _spread(mean, x)
    dx = (dy - _spread(shift, x) - centred * _spread(inverse * stretch, x)) * _spread(gain, x)
    return dx.astype(x.dtype), dscale.astype(scale.dtype), dbias.astype(scale.dtype), None


batch_norm.defvjp(_forward, _backward)
