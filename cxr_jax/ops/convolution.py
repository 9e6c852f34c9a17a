"""Convolution of NHWC arrays by HWIO kernels, by the fastest route for the shapes and the device."""

import math
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp

from cxr_jax.ops import direct, winograd
from cxr_jax.ops.dispatch import images_per_block, is_tuned, map_blocks
from cxr_jax.ops.pooling import avg_pool, max_pool
from cxr_jax.ops.windows import Padding, Pair

_SAME_3X3: Padding = ((1, 1), (1, 1))
_SMALL_WINDOW = 32  # values; up to here, copying the windows costs less than a convolution's set-up

Layer = Callable[[jax.Array], jax.Array]


@jax.custom_jvp
def relu(x: jax.Array) -> jax.Array:
    """Its gradient is read from its output, which the next layer keeps anyway."""
    return jnp.maximum(x, 0)


relu.defjvps(lambda dx, y, _: jnp.where(y > 0, dx, 0))


def _winograd_tile(
    shape: tuple[int, ...], kernel: jax.Array, strides: Pair, padding: Padding
) -> int | None:
    fits = (
        kernel.shape[:3] == (3, 3, shape[-1]) and strides == (1, 1) and max(map(max, padding)) <= 1
    )
    rounded = kernel.dtype == jnp.bfloat16
    return winograd.choose_tile(shape, kernel.shape[-1], rounded=rounded) if fits else None


def _plan(
    shape: tuple[int, ...], kernel: jax.Array, strides: Pair, padding: Padding
) -> tuple[Layer, int]:
    """A function that convolves any part of a batch of `shape`, and the weights that it reads."""
    if tile := _winograd_tile(shape, kernel, strides, padding):
        transformed = winograd.transform_kernel(kernel, tile)
        rows, columns = (slice(1 - padding[a][0], shape[1 + a] - 1 + padding[a][1]) for a in (0, 1))
        return lambda x: winograd.convolve(x, transformed)[:, rows, columns], transformed.size
    route: Callable[..., jax.Array]
    if kernel.shape[2] != shape[-1]:
        route = direct.depthwise if kernel.shape[2:] == (1, shape[-1]) else direct.plain
    elif kernel.shape[:2] == (1, 1) or math.prod(kernel.shape[:3]) <= _SMALL_WINDOW:
        route = direct.as_product
    else:
        route = direct.dense
    if route is not direct.as_product:
        kernel = kernel.astype(jnp.float32)  # the CPU rounds only matrix products
    return lambda x: route(x, kernel, strides, padding), kernel.size


def conv(
    x: jax.Array, kernel: jax.Array, strides: Pair = (1, 1), padding: Padding = ((0, 0), (0, 0))
) -> jax.Array:
    """As `jax.lax.conv_general_dilated`. A kernel with fewer input channels than `x` is grouped.

    A kernel in bfloat16 asks for products in it. The CPU keeps all else in float32.
    """
    if not is_tuned(kernel):
        return direct.plain(x.astype(kernel.dtype), kernel, strides, padding)
    x = x.astype(jnp.float32)
    layer, weights = _plan(x.shape, kernel, strides, padding)
    if kernel.shape[:2] == (1, 1):
        return layer(x)
    image = math.prod(x.shape[1:3]) * max(x.shape[-1], kernel.shape[-1] // math.prod(strides))
    return map_blocks(layer, x, images_per_block(len(x), image, weights))


def conv_stage(
    x: jax.Array, layers: Sequence[Sequence[jax.Array]], pooling: str, window: int
) -> jax.Array:
    """Size-keeping 3×3 convolutions, each a (kernel, bias) followed by ReLU, then one pool.

    `pooling` is "max" or "average". On the CPU a few images pass through the whole stage at a time,
    so that its widest activations never leave the cache.
    """
    if not is_tuned(layers[0][0]):
        for kernel, bias in layers:
            x = relu(conv(x, kernel, padding=_SAME_3X3) + bias[None, None, None])
        return max_pool(x, window) if pooling == "max" else avg_pool(x, window)

    plans = [_plan((*x.shape[:3], k.shape[2]), k, (1, 1), _SAME_3X3) for k, _ in layers]
    biases = [bias[None, None, None] for _, bias in layers]

    def stage(x: jax.Array) -> jax.Array:
        for (layer, _), bias in zip(plans[:-1], biases, strict=False):
            x = relu(layer(x) + bias)
        x = plans[-1][0](x)
        if pooling == "max":  # it commutes with bias and ReLU, which then have less to do
            return relu(max_pool(x, window) + biases[-1])
        return avg_pool(relu(x + biases[-1]), window)

    image = math.prod(x.shape[1:3]) * max(bias.size for bias in biases)
    block = images_per_block(len(x), image, max(size for _, size in plans))
    return map_blocks(stage, x.astype(jnp.float32), block)
