"""Batch normalisation whose statistics span all devices and leave padding out."""

import functools
import math

import jax
import jax.numpy as jnp


def _total(x: jax.Array, axis_name: str | None) -> jax.Array:
    """The sum over every axis but the last, and over devices."""
    total = x.sum(tuple(range(x.ndim - 1)), keepdims=True)
    return jax.lax.psum(total, axis_name) if axis_name else total


def _spread(vector: jax.Array, like: jax.Array) -> jax.Array:
    return vector.reshape(*[1] * (like.ndim - 1), -1).astype(jnp.float32)


def _forward(
    x: jax.Array,
    scale: jax.Array,
    bias: jax.Array,
    real: jax.Array,
    epsilon: float,
    axis_name: str | None,
) -> tuple[tuple[jax.Array, ...], tuple[jax.Array, ...]]:
    real = real.reshape(-1, *[1] * (x.ndim - 1))
    count = jnp.maximum(_total(real.astype(jnp.float32), axis_name) * math.prod(x.shape[1:-1]), 1)
    wide = x.astype(jnp.float32)
    mean = _total(jnp.where(real, wide, 0), axis_name) / count
    variance = _total(jnp.where(real, jnp.square(wide - mean), 0), axis_name) / count
    inverse = jax.lax.rsqrt(variance + epsilon)
    y = (wide - mean) * (inverse * _spread(scale, x)) + _spread(bias, x)
    return (y.astype(x.dtype), mean.ravel(), variance.ravel()), (
        x,
        scale,
        real,
        mean,
        inverse,
        count,
    )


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
    dy = cotangents[0].astype(jnp.float32)
    centred = x.astype(jnp.float32) - mean
    dbias, dscale = _total(dy, None), _total(dy * centred, None) * inverse
    shift, stretch = jax.lax.psum((dbias, dscale), axis_name) if axis_name else (dbias, dscale)
    dx = (dy - shift / count - centred * (inverse * stretch / count)) * (
        inverse * _spread(scale, x)
    )
    dx = jnp.where(real, dx, 0).astype(x.dtype)
    return dx, dscale.ravel().astype(scale.dtype), dbias.ravel().astype(scale.dtype), None


batch_norm.defvjp(_forward, _backward)
