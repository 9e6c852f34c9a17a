"""Filters of a small picture (H, W) in NumPy alone, as a LiteRT export runs without SciPy.

Stored views and features depend on their last bit. So each adds up its terms in float64 and in
the order of its namesake in `scipy.ndimage`, and gives the very same values.
"""

from collections.abc import Callable

import numpy as np

_GAUSSIAN_REACH = 4  # deviations


def _along_both_axes(
    picture: np.ndarray, reach: int, filter_columns: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Filters the columns and then the rows, each with `reach` mirrored pixels at either end."""
    for _ in range(2):
        padded = np.pad(picture, ((reach, reach), (0, 0)), "symmetric")
        picture = filter_columns(padded.astype(float)).astype(picture.dtype).T
    return np.ascontiguousarray(picture)


def uniform_filter(picture: np.ndarray, size: int) -> np.ndarray:
    """The mean of the square around each pixel. `size` is odd."""

    def running_mean(padded: np.ndarray) -> np.ndarray:
        changes = np.concatenate([padded[:size], padded[size:] - padded[:-size]])
        return changes.cumsum(0)[size - 1 :] / size

    return _along_both_axes(picture, size // 2, running_mean)


def maximum_filter(picture: np.ndarray, size: int) -> np.ndarray:
    """The largest value in the square around each pixel. `size` is odd."""

    def running_maximum(padded: np.ndarray) -> np.ndarray:
        length = len(padded) - size + 1
        return np.max([padded[start : start + length] for start in range(size)], axis=0)

    return _along_both_axes(picture, size // 2, running_maximum)


def gaussian_filter(picture: np.ndarray) -> np.ndarray:
    """The picture blurred with a deviation of one pixel."""
    reach = _GAUSSIAN_REACH
    weights = np.exp(-0.5 * np.arange(-reach, reach + 1) ** 2)
    weights /= weights.sum()

    def blur(padded: np.ndarray) -> np.ndarray:
        def shifted(offset: int) -> np.ndarray:
            return padded[reach + offset : len(padded) - reach + offset]

        total = shifted(0) * weights[reach]
        for offset in range(reach, 0, -1):
            total += (shifted(-offset) + shifted(offset)) * weights[reach + offset]
        return total

    return _along_both_axes(picture, reach, blur)


def distance_to(mask: np.ndarray, reach: int) -> np.ndarray:
    """Each pixel's distance to the nearest marked one, or `reach` if that is less."""
    squares = np.where(mask, 0, reach**2)
    for _ in range(2):
        nearest = squares.copy()
        for offset in range(1, reach):
            np.minimum(nearest[offset:], squares[:-offset] + offset**2, out=nearest[offset:])
            np.minimum(nearest[:-offset], squares[offset:] + offset**2, out=nearest[:-offset])
        squares = nearest.T
    return np.sqrt(squares, order="C")
