"""Random affine and intensity changes in JAX, with the meaning that Keras's generator gives them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.ndimage import map_coordinates

from cxr_jax.settings import AugmentSettings


class Transform(NamedTuple):
    """Pairs are (x, y). Angles are in degrees, shifts in pixels, and a zoom above 1 shrinks."""

    rotation: jax.Array
    shift: jax.Array
    shear: jax.Array
    zoom: jax.Array
    intensity: jax.Array
    flip: jax.Array


def draw_transform(key: jax.Array, settings: AugmentSettings, shape: tuple[int, ...]) -> Transform:
    u = jax.random.uniform(key, (10,), minval=-1, maxval=1)
    scale = 1 - (1 - settings.min_scale) * (u[7] + 1) / 2
    return Transform(
        rotation=u[0] * settings.rotation,
        shift=u[1:3] * settings.shift * jnp.array(shape[::-1]),
        shear=u[3] * settings.shear,
        zoom=(1 + u[4:6] * settings.zoom) / scale,
        intensity=u[6] * settings.intensity,
        flip=(u[8:] < 0) & jnp.array([settings.flip_horizontal, settings.flip_vertical]),
    )


def apply_transform(image: jax.Array, transform: Transform, fill: str) -> jax.Array:
    """One (H, W) image in [0, 1], sampled bilinearly. `fill` is "nearest" or "zero"."""
    height, width = image.shape
    cy, cx = (height - 1) / 2, (width - 1) / 2
    # Each output pixel is traced back to its source, so the steps run in reverse.
    zoom = jnp.where(transform.flip, -transform.zoom, transform.zoom)
    shear, angle = jnp.deg2rad(transform.shear), jnp.deg2rad(transform.rotation)
    rotation = jnp.array([[jnp.cos(angle), -jnp.sin(angle)], [jnp.sin(angle), jnp.cos(angle)]])
    rest = jnp.array(
        [
            [zoom[0], -jnp.sin(shear) * zoom[1], transform.shift[0]],
            [0, jnp.cos(shear) * zoom[1], transform.shift[1]],
        ]
    )
    pixels = jnp.stack(
        [*jnp.meshgrid(jnp.arange(width) - cx, jnp.arange(height) - cy), jnp.ones(image.shape)]
    )
    # A GPU's default precision would misplace pixels.
    x, y = jnp.einsum("ij,jk,khw->ihw", rotation, rest, pixels, precision="highest")
    moved = map_coordinates(image, [y + cy, x + cx], order=1, mode="nearest")
    if fill == "zero":
        moved = jnp.where((jnp.abs(x) <= cx) & (jnp.abs(y) <= cy), moved, 0)
    return jnp.clip(moved + transform.intensity, moved.min(), moved.max())


def augment(images: jax.Array, keys: jax.Array, settings: AugmentSettings) -> jax.Array:
    """(N, H, W) images, each changed by its own key."""

    def one(image: jax.Array, key: jax.Array) -> jax.Array:
        return apply_transform(image, draw_transform(key, settings, image.shape), settings.fill)

    return jax.vmap(one)(images, keys)
