"""Comparing the grain of two aligned pictures: the faint texture that belongs to one exposure.

Lookalikes share their edges and ribs. Those hardly change along their own contours, so what does
change along the contours is noise and fine texture, which only copies share.
"""

import numpy as np

from cxr_jax.data.duplicates.detail import blur, correlation, even_contrast

_REACH = 1.2  # pixels over which directions and strengths are averaged
_BLANK = 1.0  # a little less energy than rounding to grey levels leaves

type Stencil = tuple[np.ndarray, np.ndarray, np.ndarray]  # weights of the yy, xx and xy derivatives


def _slope(images: np.ndarray, axis: int) -> np.ndarray:
    return (np.roll(images, -1, axis) - np.roll(images, 1, axis)) / 2


def _bend(images: np.ndarray, axis: int) -> np.ndarray:
    return np.roll(images, -1, axis) + np.roll(images, 1, axis) - 2 * images


def _contour_stencil(images: np.ndarray) -> Stencil:
    """The weights that give the second derivative along the contour through each pixel."""
    band = blur(images, 0.7) - blur(images, 2.1)
    down = _slope(band, 1)
    right = _slope(band, 2)
    # The cosine and sine of twice the gradient's angle, so that opposite slopes do not cancel.
    cosine = blur(right * right - down * down, _REACH)
    sine = blur(2 * right * down, _REACH)
    length = np.sqrt(cosine * cosine + sine * sine + 1e-12)
    cosine /= length
    sine /= length
    return (1 + cosine) / 2, (1 - cosine) / 2, -sine


def _grain(images: np.ndarray, stencil: Stencil) -> np.ndarray:
    """The fourth derivative along the contours. The second would let curved edges through."""
    yy, xx, xy = stencil
    for _ in range(2):
        twist = _slope(_slope(images, 1), 2)
        images = yy * _bend(images, 1) + xx * _bend(images, 2) + xy * twist
    return images


def _quieter_half(energy: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """Which shared pixels are not blank and have at most the median energy of those."""
    usable = shared & (energy > _BLANK)
    ordered = np.sort(np.where(usable, energy, np.inf).reshape(len(energy), -1))
    medians = ordered[np.arange(len(energy)), usable.sum((1, 2)) // 2]
    return usable & (energy <= medians[:, None, None])


def grain_correlation(first: np.ndarray, second: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """The correlation (n,) of the grain of aligned float32 pictures (n, side, side).

    `shared` marks the pixels that both show. Of those only the quieter half counts, because some
    structure is left where edges meet.
    """
    stencil = _contour_stencil(first + second)
    grains = [_grain(images, stencil) for images in (first, second)]
    energy = blur(np.square(grains[0]) + np.square(grains[1]), _REACH)
    quiet = _quieter_half(energy, shared)
    evened = [even_contrast(grain, _REACH, floor=1) * quiet for grain in grains]
    return correlation(*evened)
