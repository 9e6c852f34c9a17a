"""Short vectors that describe the middle of a picture, as seen in many trial poses."""

import functools

import numpy as np
from scipy import sparse

from cxr_jax.data.duplicates.detail import unit_length
from cxr_jax.data.duplicates.poses import grid, pixel_positions, pose

_SQUARE = grid(12, reach=0.36)
_POINTS = _SQUARE[:, np.hypot(*_SQUARE[:2]) < 0.4]  # a disc, as corners hold text and fill
_LENGTH = 80
_BATCH = 32
_RIDGE = 0.1  # keeps the whitening sound in a tiny set, or in one that is all copies


def _spread_evenly(count: int, dimensions: int) -> np.ndarray:
    """Points (count, dimensions) from -1 to 1, with smaller gaps than random ones would leave."""
    strides = np.sqrt([2, 3, 5, 7, 11, 13][:dimensions])
    return 2 * (np.arange(1, count + 1)[:, None] * strides % 1) - 1


@functools.cache
def trial_poses() -> np.ndarray:
    """Poses (count, 3, 3) in which a copy may lie in its original.

    Hardly any window is larger than the picture, since the other picture of a pair is tried too.
    """
    poses = [pose(degrees, 1, 1, 0, 0) for degrees in range(-20, 21, 2)]
    # People crop to the chest, which often takes more from the sides than from top and bottom.
    for top, bottom, left, right in (_spread_evenly(80, 4) + 1) / 2 * (0.12, 0.12, 0.18, 0.18):
        height = 1 - top - bottom
        width = 1 - left - right
        poses.append(pose(0, height, width, (top - bottom) / 2, (left - right) / 2))
    for count, most_degrees, most_shift in ((80, 0, 0.09), (180, 18, 0.07)):
        for down, right, zoom, stretch, turn in _spread_evenly(count, 5):
            size = 0.92 + 0.1 * zoom
            height = size + 0.04 * stretch
            width = size - 0.04 * stretch
            poses.append(
                pose(most_degrees * turn, height, width, most_shift * down, most_shift * right)
            )
    return np.array(poses)


class Reader:
    """Reads the same points from every picture, in each of some poses, by one sparse product."""

    def __init__(self, poses: np.ndarray, side: int) -> None:
        index, down, right = pixel_positions(poses @ _POINTS, side)
        columns = index[..., None] + [0, 1, side, side + 1]
        shares = [(1 - down) * (1 - right), (1 - down) * right, down * (1 - right), down * right]
        weights = np.stack(shares, axis=-1)
        row_starts = np.arange(0, weights.size + 1, 4)
        self._matrix = sparse.csr_array(
            (weights.ravel(), columns.ravel(), row_starts), shape=(index.size, side * side)
        )
        self._shape = index.shape

    def values(self, details: np.ndarray) -> np.ndarray:
        """The values (poses, n, points) of pictures (n, side, side)."""
        values = self._matrix @ details.reshape(len(details), -1).T
        return values.reshape(*self._shape, len(details)).swapaxes(1, 2)

    def signatures(self, details: np.ndarray, whitening: np.ndarray) -> np.ndarray:
        """Unit vectors (n * poses, length), picture by picture. Those of copies are similar."""
        signatures = np.empty((len(details), self._shape[0], _LENGTH), np.float32)
        for start in range(0, len(details), _BATCH):
            batch = slice(start, start + _BATCH)
            whitened = self.values(details[batch]) @ whitening
            signatures[batch] = unit_length(whitened).swapaxes(0, 1)
        return signatures.reshape(-1, _LENGTH)


def fit_whitening(values: np.ndarray) -> np.ndarray:
    """The matrix (points, length) that plays down what the pictures of a set have in common."""
    values = values.reshape(-1, values.shape[-1]).astype(np.float64)
    variances, axes = np.linalg.eigh(values.T @ values / len(values))
    spreads = np.sqrt(variances + _RIDGE * variances.mean() + 1e-6)
    return (axes / spreads)[:, -_LENGTH:].astype(np.float32)
