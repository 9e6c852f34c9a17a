"""3×3 convolution with fewer multiplications: Winograd's F(m×m, 3×3), after Lavin and Gray (2016).

An m×m output tile needs (m+2)² products for each pair of channels instead of 9m². Every step is a
gather or a matrix product, the two things that XLA's CPU backend does well.
"""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np

from cxr_jax.ops.products import product
from cxr_jax.ops.windows import take_pixels_alone, window_index

# Interpolation points, besides infinity. Larger tiles round too much in float32.
_POINTS = {
    2: (0, 1, -1),
    3: (0, 1, -1, 2),
    4: (0, 1, -1, 2, -1 / 2),
    5: (0, 1, -1, 2, -2, 1 / 2),
    6: (0, 1, -1, 2, -2, 1 / 2, -1 / 2),
}
_LARGEST_ROUNDED_TILE = 4  # with products in bfloat16

# What moving one float through each transform costs, in floating-point operations of a product.
_INPUT_COST, _OUTPUT_COST, _KERNEL_COST = 100, 60, 100


def tile_count(height: int, width: int, tile: int) -> int:
    return math.ceil(height / tile) * math.ceil(width / tile)


def choose_tile(shape: tuple[int, ...], features: int, *, rounded: bool = False) -> int | None:
    """The cheapest tile for an NHWC input, or None where direct convolution is cheaper.

    `rounded` says that the products are in bfloat16.
    """
    batch, height, width, channels = shape

    def cost(tile: int) -> int:
        per_tile = 2 * channels * features + _INPUT_COST * channels + _OUTPUT_COST * features
        tiles = batch * tile_count(height, width, tile)
        return (tile + 2) ** 2 * (tiles * per_tile + _KERNEL_COST * channels * features)

    tiles = [tile for tile in _POINTS if not rounded or tile <= _LARGEST_ROUNDED_TILE]
    best = min(tiles, key=cost)
    return best if cost(best) < 18 * math.prod(shape) * features else None


@functools.cache
def _matrices(tile: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The Toom-Cook transforms of the input, the kernel and the output along one axis."""

    def evaluation(terms: int) -> np.ndarray:
        finite = np.vander(np.array(_POINTS[tile], float), terms, increasing=True)
        return np.vstack([finite, np.eye(terms)[-1]])

    return np.linalg.inv(evaluation(tile + 2)).T, evaluation(3), evaluation(tile).T


def _transform(matrix: np.ndarray, tiles: jax.Array) -> jax.Array:
    """Applies `matrix` along the rows and the columns of every tile."""
    rows, columns = matrix.shape
    factor = jnp.asarray(matrix, tiles.dtype)
    half = (factor @ tiles.reshape(columns, -1)).reshape(rows, columns, -1)
    whole = jnp.broadcast_to(factor, (rows, rows, columns)) @ half
    return whole.reshape(rows * rows, -1, tiles.shape[-1])


def _tiles(x: jax.Array, tile: int, halo: int) -> jax.Array:
    """(N, H, W, C) to pixels ordered by row in tile, column in tile, image and tile."""
    padding = ((halo, halo + -x.shape[1] % tile), (halo, halo + -x.shape[2] % tile))
    side = tile + 2 * halo
    index = window_index(x.shape, (side, side), (tile, tile), padding)
    return take_pixels_alone(x, index.ravel())


def _untile(tiles: jax.Array, shape: tuple[int, ...], tile: int) -> jax.Array:
    batch, height, width = shape[:3]
    rows, columns = math.ceil(height / tile), math.ceil(width / tile)
    grid = tiles.reshape(tile, tile, batch, rows, columns, -1).transpose(2, 3, 0, 4, 1, 5)
    return grid.reshape(batch, rows * tile, columns * tile, -1)[:, :height, :width]


def transform_kernel(kernel: jax.Array, tile: int) -> jax.Array:
    """(3, 3, C, K) to ((tile + 2)², C, K)."""
    matrix = _matrices(tile)[1]
    both_axes = jnp.asarray(np.kron(matrix, matrix), jnp.float32)
    transformed = both_axes @ kernel.reshape(9, -1).astype(jnp.float32)
    return transformed.reshape(-1, *kernel.shape[2:]).astype(kernel.dtype)


@jax.custom_vjp
def convolve(x: jax.Array, transformed_kernel: jax.Array) -> jax.Array:
    """Stride 1, zero padding 1: (N, H, W, C) to (N, H, W, K)."""
    tile = math.isqrt(len(transformed_kernel)) - 2
    into, _, out_of = _matrices(tile)
    products = product(_transform(into, _tiles(x, tile, halo=1)), transformed_kernel)
    return _untile(_transform(out_of, products), x.shape, tile)


def _backward(saved: tuple[jax.Array, jax.Array], dy: jax.Array) -> tuple[jax.Array, jax.Array]:
    # The input gradient convolves dy with the flipped kernel. Flipping each tile instead reuses the
    # transformed kernel, and lets one transform of dy serve both gradients.
    x, transformed_kernel = saved
    tile = math.isqrt(len(transformed_kernel)) - 2
    into, _, out_of = _matrices(tile)
    into, out_of = into[:, ::-1], out_of[::-1]
    dtype = transformed_kernel.dtype
    multiply = functools.partial(jnp.einsum, preferred_element_type=jnp.float32)
    dy_tiles = _transform(into, _tiles(dy, tile, halo=1)).astype(dtype)
    products = multiply("ptk,pck->ptc", dy_tiles, transformed_kernel)
    dx = _untile(_transform(out_of, products), x.shape, tile)
    x_tiles = _transform(out_of.T, _tiles(x, tile, halo=0)).astype(dtype)
    return dx, multiply("ptc,ptk->pck", x_tiles, dy_tiles).astype(dtype)


convolve.defvjp(lambda x, kernel: (convolve(x, kernel), (x, kernel)), _backward)
