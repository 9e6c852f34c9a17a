"""Max and average pooling of NHWC arrays. XLA's own gradients for them are serial on the CPU."""

import functools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from cxr_jax.ops.dispatch import is_tuned
from cxr_jax.ops.windows import Padding, Pair, covering_windows, shifted_views, take_pixels


class _Windows(NamedTuple):
    shape: tuple[int, ...]
    window: Pair
    strides: Pair
    padding: Padding

    def reduce(self, x: jax.Array, start: float, combine: object) -> jax.Array:
        padding = ((0, 0), *self.padding, (0, 0))
        sizes, strides = (1, *self.window, 1), (1, *self.strides, 1)
        return jax.lax.reduce_window(x, start, combine, sizes, strides, padding)  # type: ignore[arg-type]


def _windows(
    x: jax.Array, window: int, stride: int | None, padding: int, ceil: bool = False
) -> _Windows:
    stride = stride or window
    rows, columns = (
        (padding, padding + (-(size + 2 * padding - window) % stride if ceil else 0))
        for size in x.shape[1:3]
    )
    return _Windows(x.shape, (window, window), (stride, stride), (rows, columns))


def max_pool(
    x: jax.Array, window: int, stride: int | None = None, padding: int = 0, *, ceil: bool = False
) -> jax.Array:
    """The stride defaults to the window. `ceil` keeps a last window that overhangs the edge."""
    windows = _windows(x, window, stride, padding, ceil)
    return _max(x, windows) if is_tuned(x) else windows.reduce(x, -np.inf, jax.lax.max)


def avg_pool(
    x: jax.Array,
    window: int,
    stride: int | None = None,
    padding: int = 0,
    *,
    count_padding: bool = True,
) -> jax.Array:
    """The stride defaults to the window. Padding counts as zeros, or not at all."""
    windows = _windows(x, window, stride, padding)
    total = _sum(x, windows) if is_tuned(x) else windows.reduce(x, 0.0, jax.lax.add)
    if count_padding:
        return total / window**2
    return total / windows.reduce(jnp.ones((1, *x.shape[1:3], 1), x.dtype), 0.0, jax.lax.add)


def _cell_shares(size: int, cells: int) -> np.ndarray:
    """(cells, size): the share of each cell that each pixel covers."""
    edges = np.linspace(0, size, cells + 1)[:, None]
    return np.diff(np.clip(edges - np.arange(size), 0, 1), axis=0) * cells / size


def cell_means(x: jax.Array, cells: int) -> jax.Array:
    """The mean over each cell of a square grid laid on the map, whatever the map's size."""
    rows, columns = (jnp.asarray(_cell_shares(size, cells), x.dtype) for size in x.shape[1:3])

    def left_multiply(shares: jax.Array, x: jax.Array) -> jax.Array:
        """Unlike an einsum, this does not transpose the map first."""
        return jnp.matmul(
            jnp.broadcast_to(shares, (*x.shape[:-2], *shares.shape)), x, precision="highest"
        )

    bands = left_multiply(rows, x.reshape(*x.shape[:2], -1))
    # One batch axis, as LiteRT's converter fails on two that both have length 1.
    means = left_multiply(columns, bands.reshape(len(x) * cells, *x.shape[2:]))
    return means.reshape(len(x), cells, cells, -1)


def cell_moments(x: jax.Array, cells: int) -> tuple[jax.Array, jax.Array]:
    """Each cell's mean and deviation, in float32 as their difference would cancel in less."""
    x = x.astype(jnp.float32)
    mean = cell_means(x, cells)
    return mean, jnp.sqrt(jnp.maximum(cell_means(x * x, cells) - mean * mean, 0) + 1e-6)


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def _max(x: jax.Array, windows: _Windows) -> jax.Array:
    return functools.reduce(jnp.maximum, shifted_views(x, *windows[1:], fill=-np.inf))


def _max_forward(x: jax.Array, windows: _Windows) -> tuple[jax.Array, jax.Array]:
    views = shifted_views(x, *windows[1:], fill=-np.inf)
    y = functools.reduce(jnp.maximum, views)
    winner = jnp.zeros(y.shape, np.min_scalar_type(-math.prod(windows.window)))
    for position in reversed(range(len(views))):  # the first of equal values wins, as in XLA
        winner = jnp.where(views[position] == y, position, winner)
    return y, winner


def _max_backward(windows: _Windows, winner: jax.Array, dy: jax.Array) -> tuple[jax.Array]:
    dx = jnp.zeros(windows.shape, dy.dtype)
    for index, position in covering_windows(*windows):
        index = np.maximum(index, 0)
        won = take_pixels(winner, index) == position.astype(winner.dtype)[None, :, :, None]
        dx += jnp.where(won, take_pixels(dy, index), 0)
    return (dx,)


_max.defvjp(_max_forward, _max_backward)


@functools.partial(jax.custom_vjp, nondiff_argnums=(1,))
def _sum(x: jax.Array, windows: _Windows) -> jax.Array:
    return functools.reduce(jnp.add, shifted_views(x, *windows[1:]))


def _sum_backward(windows: _Windows, _: None, dy: jax.Array) -> tuple[jax.Array]:
    parts = [take_pixels(dy, index) for index, _ in covering_windows(*windows)]
    return (functools.reduce(jnp.add, parts),)


_sum.defvjp(lambda x, windows: (_sum(x, windows), None), _sum_backward)
