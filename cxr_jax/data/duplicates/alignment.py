"""Refining the pose of one picture in another, until their detail lies as well as it can."""

import numpy as np

from cxr_jax.data.duplicates.detail import correlation
from cxr_jax.data.duplicates.poses import pixel_centres, sample

_MARGIN = 0.05  # filters see past the edge of a picture, so its rim is unreliable
_RADIUS = 0.52  # corners hold text, and the fill of turned copies
_DAMPING = 100 * np.eye(6, dtype=np.float32)  # keeps the steps finite in a blank picture


def _within_frame(points: np.ndarray) -> np.ndarray:
    """Whether each of points (..., 3, count) lies inside the picture, clear of its rim."""
    return np.maximum(np.abs(points[..., 0, :]), np.abs(points[..., 1, :])) <= 0.5 - _MARGIN


def shared_pixels(points: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """Which of a target's points (3, count) its source shows too, for each pose, as (n, count)."""
    return _within_frame(points) & _within_frame(poses @ points)


def _slopes(targets: np.ndarray, points: np.ndarray) -> np.ndarray:
    """How the targets' values at `points` change with the six numbers of a pose, as (n, 6, count)."""
    gradients = np.gradient(targets, 1 / targets.shape[-1], axis=(1, 2))
    flat = np.stack(gradients, axis=1).reshape(len(targets), 2, 1, -1)
    return (flat * points).reshape(len(targets), 6, -1)


def align(
    sources: np.ndarray, targets: np.ndarray, poses: np.ndarray, steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """Better poses (n, 3, 3) of targets in sources, and the correlation (n,) that they give.

    These are Gauss-Newton steps in the inverse compositional form, in which the slopes come from
    the target and so are computed once.
    """
    count, side, _ = targets.shape
    points = pixel_centres(side)
    shared = shared_pixels(points, poses)
    shared &= np.hypot(*points[:2]) < _RADIUS
    goal = targets.reshape(count, -1) * shared
    slopes = _slopes(targets, points) * shared[:, None]
    inverse = np.linalg.inv(slopes @ slopes.swapaxes(1, 2) + _DAMPING)

    moved = sample(sources, poses @ points) * shared
    for _ in range(steps):
        step = inverse @ (slopes @ (moved - goal)[..., None])
        change = np.tile(np.eye(3, dtype=np.float32), (count, 1, 1))
        change[:, :2] -= step.reshape(count, 2, 3).clip(-0.1, 0.1)
        poses = poses @ change
        moved = sample(sources, poses @ points) * shared
    return poses, correlation(moved, goal)
