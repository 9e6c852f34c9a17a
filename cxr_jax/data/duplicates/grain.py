"""Comparing the grain of two aligned pictures: the faint texture that belongs to one exposure.

Lookalikes share their edges and ribs. Those hardly change along their own contours, so what does
change along the contours is noise and fine texture, which only copies share.
"""

import numpy as np

from cxr_jax.data.duplicates.detail import blur, correlation, even_contrast

_REACH = 1.2  # pixels over which directions and strengths are averaged
_FLOOR = 0.3  # weaker grain is blank: rounding to grey levels alone leaves more
_LIMIT_PER_SHARPNESS = 5.5
_LIMITS = (0.2, 0.4)  # the least and the most correlation that is asked of copies

type Stencil = tuple[np.ndarray, np.ndarray, np.ndarray]  # weights of the yy, xx and xy derivatives


def _differences(side: int) -> tuple[np.ndarray, np.ndarray]:
    """Matrices (side, side) that take the first and the second derivative of each row."""
    same = np.eye(side, dtype=np.float32)
    after = np.eye(side, k=-1, dtype=np.float32)
    before = np.eye(side, k=1, dtype=np.float32)
    before[0, 0] = after[-1, -1] = 1  # the edge pixels repeat
    return (after - before) / 2, after + before - 2 * same


def _contour_stencil(images: np.ndarray) -> Stencil:
    """The weights that give the second derivative along the contour through each pixel."""
    band = blur(images, 0.7) - blur(images, 2.1)
    slope, _ = _differences(images.shape[-1])
    down = slope.T @ band
    right = band @ slope
    # The cosine and sine of twice the gradient's angle, so that opposite slopes do not cancel.
    cosine = blur(right * right - down * down, _REACH)
    sine = blur(2 * right * down, _REACH)
    length = np.sqrt(cosine * cosine + sine * sine + 1e-12)
    cosine /= length
    sine /= length
    return (1 + cosine) / 2, (1 - cosine) / 2, -sine


def _grain(images: np.ndarray, stencil: Stencil) -> np.ndarray:
    """The sixth derivative along the contours. A lower one would let curved edges through."""
    yy, xx, xy = stencil
    slope, bend = _differences(images.shape[-1])
    images = blur(images, 0.8)  # the finest grain does not survive compression
    for _ in range(3):
        twist = slope.T @ images @ slope
        images = yy * (bend.T @ images) + xx * (images @ bend) + xy * twist
    return images


def _quieter_half(energy: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """Which shared pixels are not blank and have at most the median energy of those."""
    usable = shared & (energy > _FLOOR**2)
    ordered = np.sort(np.where(usable, energy, np.inf).reshape(len(energy), -1))
    medians = ordered[np.arange(len(energy)), usable.sum((1, 2)) // 2]
    return usable & (energy <= medians[:, None, None])


def grain_correlation(first: np.ndarray, second: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """The correlation (n,) of the grain of aligned float32 pictures (n, side, side).

    `shared` marks the pixels that both show. Of those only the quieter half counts, because some
    structure is left where edges meet.
    """
    stencil = _contour_stencil(first + second)
    first_grain = _grain(first, stencil)
    second_grain = _grain(second, stencil)
    energy = blur(np.square(first_grain) + np.square(second_grain), _REACH)
    quiet = _quieter_half(energy, shared)
    first_even = even_contrast(first_grain, _REACH, _FLOOR)
    second_even = even_contrast(second_grain, _REACH, _FLOOR)
    return correlation(first_even, second_even, quiet)


def _sharpness(images: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """The strength (n,) of the edges among the shared pixels, as a share of the whole contrast."""
    band = blur(images, 0.7) - blur(images, 1.2)
    energy = (np.square(band) * shared).sum((1, 2)) / shared.sum((1, 2))
    return np.sqrt(energy) / images.std((1, 2))


def share_grain(first: np.ndarray, second: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """Whether (n,) aligned pictures, none of them blank, have the same grain.

    Sharp edges leak into the grain and make lookalikes agree, so more is asked of sharp pictures.
    Soft films have little grain left, and little that leaks.
    """
    limit = np.clip(_LIMIT_PER_SHARPNESS * _sharpness(first + second, shared), *_LIMITS)
    return grain_correlation(first, second, shared) >= limit
