"""Sliding windows as one gather, which XLA's CPU backend runs at the speed of a copy."""

import itertools
import math
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np

Pair = tuple[int, int]
Padding = tuple[Pair, Pair]


def window_count(size: int, window: int, stride: int, padding: Pair) -> int:
    return (size + sum(padding) - window) // stride + 1


def take_pixels(x: jax.Array, index: np.ndarray) -> jax.Array:
    """Pixels of `x` (..., C) by flat position, as (*index.shape, C); a negative one gives zero."""
    flat = index.reshape(-1).astype(np.int32)
    pixels = (
        jnp.asarray(x)
        .reshape(-1, x.shape[-1])
        .at[np.maximum(flat, 0)]
        .get(mode="promise_in_bounds")
    )
    if flat.min() < 0:
        pixels = jnp.where((flat >= 0)[:, None], pixels, 0)
    return pixels.reshape(*index.shape, -1)


def take_pixels_alone(x: jax.Array, index: np.ndarray) -> jax.Array:
    """Fused with its neighbours, a gather is not vectorised and takes up to ten times as long.

    XLA never fuses across a conditional. Plain optimization barriers make a slower training step.
    """
    return jax.lax.cond(
        jax.lax.optimization_barrier(jnp.array(True)),
        lambda pixels: take_pixels(pixels, index),
        lambda pixels: jnp.zeros((*index.shape, pixels.shape[-1]), pixels.dtype),
        x.reshape(-1, x.shape[-1]),
    )


def window_index(
    shape: tuple[int, ...], window: Pair, strides: Pair, padding: Padding
) -> np.ndarray:
    """Flat pixel positions (window row, window column, image, row, column); -1 in the padding."""
    batch, height, width = shape[:3]
    positions = np.arange(batch * height * width, dtype=np.int32).reshape(batch, height, width)
    padded = np.pad(positions, ((0, 0), *padding), constant_values=-1)
    views = np.lib.stride_tricks.sliding_window_view(padded, window, axis=(1, 2))
    return views[:, :: strides[0], :: strides[1]].transpose(3, 4, 0, 1, 2)


def shifted_views(
    x: jax.Array, window: Pair, strides: Pair, padding: Padding, fill: float = 0
) -> list[jax.Array]:
    """For each position in the window, row by row, the pixel that every window has there."""
    x = jnp.pad(x, ((0, 0), *padding, (0, 0)), constant_values=fill)
    batch, height, width, channels = x.shape
    rows, columns = height - window[0] + 1, width - window[1] + 1
    return [
        jax.lax.slice(x, (0, i, j, 0), (batch, i + rows, j + columns, channels), (1, *strides, 1))
        for i in range(window[0])
        for j in range(window[1])
    ]


def covering_windows(
    shape: tuple[int, ...], window: Pair, strides: Pair, padding: Padding
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The inverse of sliding, so that a gradient can be gathered instead of scattered.

    Each item gives, for every input pixel, one window that covers it, as a flat position (N, H, W),
    and the pixel's position in that window (H, W). Both are -1 where no further window does.
    """
    counts = [window_count(shape[1 + a], window[a], strides[a], padding[a]) for a in (0, 1)]

    def along(axis: int) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        pixel = np.arange(shape[1 + axis]) + padding[axis][0]
        for back in range(math.ceil(window[axis] / strides[axis])):
            which = pixel // strides[axis] - back
            offset = pixel - which * strides[axis]
            yield which, offset, (which >= 0) & (which < counts[axis]) & (offset < window[axis])

    first = np.arange(shape[0])[:, None, None] * math.prod(counts)
    for (row, i, row_ok), (column, j, column_ok) in itertools.product(along(0), along(1)):
        ok = row_ok[:, None] & column_ok
        yield (
            np.where(ok, first + row[:, None] * counts[1] + column, -1),
            np.where(ok, i[:, None] * window[1] + j, -1),
        )
