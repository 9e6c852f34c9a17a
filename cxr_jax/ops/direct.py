"""Convolutions that Winograd's method does not cover, with gradients that suit XLA's CPU backend."""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np

from cxr_jax.ops.products import product
from cxr_jax.ops.windows import Padding, Pair, shifted_views, take_pixels, window_index


def plain(x: jax.Array, kernel: jax.Array, strides: Pair, padding: Padding) -> jax.Array:
    groups = x.shape[-1] // kernel.shape[2]
    layout = ("NHWC", "HWIO", "NHWC")
    return jax.lax.conv_general_dilated(
        x, kernel, strides, padding, dimension_numbers=layout, feature_group_count=groups
    )


def as_product(x: jax.Array, kernel: jax.Array, strides: Pair, padding: Padding) -> jax.Array:
    """One matrix product with the windows laid side by side. Best when they are small."""
    patches = jnp.concatenate(
        shifted_views(x, (kernel.shape[0], kernel.shape[1]), strides, padding), -1
    )
    y = product(patches.reshape(-1, patches.shape[-1]), kernel.reshape(-1, kernel.shape[-1]))
    return y.reshape(*patches.shape[:3], -1)


def _phases(kernel: jax.Array, strides: Pair) -> jax.Array:
    """The flipped kernel's taps by stride phase: (rows, columns, row phase, column phase, C, K)."""
    rows, columns = (math.ceil(kernel.shape[a] / strides[a]) for a in (0, 1))
    extra = [(0, rows * strides[0] - kernel.shape[0]), (0, columns * strides[1] - kernel.shape[1])]
    taps = jnp.pad(kernel, [*extra, (0, 0), (0, 0)])
    taps = taps.reshape(rows, strides[0], columns, strides[1], *kernel.shape[2:])
    return taps[::-1, :, ::-1].swapaxes(1, 2)


def _interleave(
    phases: jax.Array, shape: tuple[int, ...], strides: Pair, padding: Padding
) -> jax.Array:
    """(N, rows, columns, phases × C) on the padded input's grid, to the input's own shape."""
    batch, rows, columns = phases.shape[:3]
    index = np.arange(batch * rows * columns * math.prod(strides)).reshape(
        batch, rows, columns, *strides
    )
    index = index.swapaxes(2, 3).reshape(batch, rows * strides[0], columns * strides[1])
    index = np.pad(index, ((0, 0), (0, strides[0]), (0, strides[1])), constant_values=-1)
    index = index[:, padding[0][0] :, padding[1][0] :][:, : shape[1], : shape[2]]
    return take_pixels(phases.reshape(-1, shape[-1]), index)


def _full_padding(taps: jax.Array) -> Padding:
    return (taps.shape[0] - 1, taps.shape[0] - 1), (taps.shape[1] - 1, taps.shape[1] - 1)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def dense(x: jax.Array, kernel: jax.Array, strides: Pair, padding: Padding) -> jax.Array:
    return plain(x, kernel, strides, padding)


def _dense_backward(
    strides: Pair, padding: Padding, saved: tuple[jax.Array, jax.Array], dy: jax.Array
) -> tuple[jax.Array, jax.Array]:
    x, kernel = saved
    index = window_index(x.shape, (kernel.shape[0], kernel.shape[1]), strides, padding)
    index = index.reshape(math.prod(kernel.shape[:2]), -1).T
    patches = take_pixels(jax.lax.optimization_barrier(x), index).reshape(len(index), -1)
    dkernel = (patches.T @ dy.reshape(len(index), -1)).reshape(kernel.shape)
    if strides == (1, 1):
        full = _full_padding(kernel)
        rows, columns = ((full[a][0] - padding[a][0], full[a][1] - padding[a][1]) for a in (0, 1))
        return plain(dy, kernel[::-1, ::-1].swapaxes(2, 3), strides, (rows, columns)), dkernel
    # One unstrided convolution gives every phase, where XLA would multiply the zeros between them.
    taps = _phases(kernel, strides)
    taps = taps.reshape(*taps.shape[:2], -1, kernel.shape[-1]).swapaxes(2, 3)
    return _interleave(
        plain(dy, taps, (1, 1), _full_padding(taps)), x.shape, strides, padding
    ), dkernel


dense.defvjp(
    lambda x, kernel, *geometry: (plain(x, kernel, *geometry), (x, kernel)), _dense_backward
)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def depthwise(x: jax.Array, kernel: jax.Array, strides: Pair, padding: Padding) -> jax.Array:
    """Each channel with its own filter: the kernel is (rows, columns, 1, C)."""
    views = shifted_views(x, (kernel.shape[0], kernel.shape[1]), strides, padding)
    taps = kernel.reshape(len(views), 1, 1, 1, -1)
    return functools.reduce(jnp.add, [view * taps[n] for n, view in enumerate(views)])


def _depthwise_backward(
    strides: Pair, padding: Padding, saved: tuple[jax.Array, jax.Array], dy: jax.Array
) -> tuple[jax.Array, jax.Array]:
    x, kernel = saved
    views = shifted_views(x, (kernel.shape[0], kernel.shape[1]), strides, padding)
    dkernel = jnp.stack([jnp.sum(view * dy, (0, 1, 2)) for view in views]).reshape(kernel.shape)
    taps = _phases(kernel, strides)
    phases = [
        depthwise(dy, taps[:, :, i, j], (1, 1), _full_padding(taps))
        for i in range(strides[0])
        for j in range(strides[1])
    ]
    return _interleave(jnp.concatenate(phases, -1), x.shape, strides, padding), dkernel


depthwise.defvjp(
    lambda x, kernel, *geometry: (depthwise(x, kernel, *geometry), (x, kernel)), _depthwise_backward
)
