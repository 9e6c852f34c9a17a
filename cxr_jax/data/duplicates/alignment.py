"""Refining the pose of one picture in another, until their detail lies as well as it can."""

import numpy as np

from cxr_jax.data.duplicates.poses import pixel_centres, warp

_MARGIN = 0.05  # filters see past the edge of a picture, so its rim is unreliable
_RADIUS = 0.52  # corners hold text, and the fill of turned copies
_DAMPING = 100 * np.eye(6, dtype=np.float32)  # keeps the steps finite in a blank picture
_LONGEST_STEP = 0.1


def _clear_of_rim(points: np.ndarray) -> np.ndarray:
    return np.maximum(np.abs(points[..., 0, :]), np.abs(points[..., 1, :])) <= 0.5 - _MARGIN


def shared_pixels(poses: np.ndarray, side: int) -> np.ndarray:
    """Which pixels (n, side, side) of each target can be compared with its source."""
    points = pixel_centres(side)
    usable = _clear_of_rim(points) & (np.hypot(*points[:2]) < _RADIUS)
    shared = usable & _clear_of_rim(poses[:, :2] @ points)
    return shared.reshape(len(poses), side, side)


def _slopes(targets: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """How the targets' shared pixels change with the six numbers of a pose, as (n, 6, pixels)."""
    count, side, _ = targets.shape
    gradients = np.stack(np.gradient(targets, 1 / side, axis=(1, 2)), axis=1)
    gradients *= shared[:, None]
    slopes = gradients.reshape(count, 2, 1, -1) * pixel_centres(side)
    return slopes.reshape(count, 6, -1)


def align(sources: np.ndarray, targets: np.ndarray, poses: np.ndarray, steps: int) -> np.ndarray:
    """Better poses (n, 3, 3) of targets in sources, which are both detail (n, side, side).

    These are Gauss-Newton steps in the inverse compositional form, in which the slopes come from
    the target and so are computed once.
    """
    count, side, _ = targets.shape
    slopes = _slopes(targets, shared_pixels(poses, side))
    inverse = np.linalg.inv(slopes @ slopes.swapaxes(1, 2) + _DAMPING)
    for _ in range(steps):
        error = warp(sources, poses) - targets
        step = inverse @ (slopes @ error.reshape(count, -1, 1))
        change = np.tile(np.eye(3, dtype=np.float32), (count, 1, 1))
        change[:, :2] -= step.reshape(count, 2, 3).clip(-_LONGEST_STEP, _LONGEST_STEP)
        poses = poses @ change
    return poses
