"""Copies of a model's input as another hospital's machine might have made it.

A copy is a pure function of its arguments, so its features are computed once like any image's.
"""

import numpy as np
from PIL import Image
from scipy import ndimage

from cxr_jax.preprocess.planes import WHITE, as_bright_as, as_plane, draws_for

_GAMMA = 1.8  # the largest factor, up or down
_DETAIL = 2.0  # the same for the gain of the detail at each scale
_DETAIL_SCALES = (1 / 200, 1 / 25)  # of the side: edge enhancement, and local contrast
_LEAST_RESOLUTION = 0.6  # of the side
_NOISE = 0.08  # the largest deviation, as a share of the picture's
_CROP = 0.04  # of the side, by which each edge moves in or out


def altered_copy(plane: np.ndarray, seed: int, copy: int) -> np.ndarray:
    """A uint8 (H, W) plane under another gamma, sharpness, resolution, noise and crop.

    Copy 0 is the plane itself. Pixels of 0 are outside: they stay 0, and no others become so.
    The mean and the deviation inside are kept, as standardising would have restored them.
    """
    inside = plane > 0
    if copy == 0 or not inside.any():
        return plane
    random = draws_for(plane, seed, copy)
    grey = _extend(plane, inside).astype(np.float32) / WHITE
    grey = grey ** _factor(random, _GAMMA)
    for scale in _DETAIL_SCALES:
        grey = _with_detail(grey, scale * max(plane.shape), _factor(random, _DETAIL))
    grey = _at_resolution(grey, random.uniform(_LEAST_RESOLUTION, 1))
    noise = random.uniform(0, _NOISE) * grey[inside].std()
    grey = grey + noise * random.standard_normal(grey.shape)

    levels = as_bright_as(plane, grey)
    levels, inside = _recrop(levels, inside, random.uniform(-_CROP, _CROP, (2, 2)))
    return as_plane(levels, inside)


def _factor(random: np.random.Generator, largest: float) -> float:
    """A factor that is as likely to divide as to multiply."""
    return largest ** random.uniform(-1, 1)


def _extend(plane: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Gives each outside pixel the nearest inside value, so that filters draw no halo."""
    nearest = ndimage.distance_transform_edt(~inside, return_distances=False, return_indices=True)
    return plane[tuple(nearest)]


def _with_detail(grey: np.ndarray, radius: float, gain: float) -> np.ndarray:
    """Multiplies all that is finer than `radius` pixels by `gain`."""
    coarse = ndimage.gaussian_filter(grey, radius, truncate=2.5)
    return coarse + gain * (grey - coarse)


def _at_resolution(grey: np.ndarray, share: float) -> np.ndarray:
    image = Image.fromarray(grey)
    fewer = (max(1, round(share * image.width)), max(1, round(share * image.height)))
    small = image.resize(fewer, Image.Resampling.LANCZOS)
    return np.asarray(small.resize(image.size, Image.Resampling.BICUBIC))


def _recrop(
    levels: np.ndarray, inside: np.ndarray, moves: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Moves the edges ((left, top), (right, bottom)) by these shares of the side."""
    size = levels.shape[::-1]
    box = tuple(((np.array([[0], [1]]) + moves) * size).ravel())

    def cut(pixels: np.ndarray, resampling: Image.Resampling) -> np.ndarray:
        image = Image.fromarray(pixels)
        return np.asarray(image.transform(size, Image.Transform.EXTENT, box, resampling))

    moved = cut(levels.astype(np.float32), Image.Resampling.BICUBIC)
    return moved, cut(inside, Image.Resampling.NEAREST)
