"""Deciding whether two pictures show one radiograph, from those two pictures alone.

The limits are fixed. A limit drawn from the set would fail in a set that is mostly copies.
"""

import numpy as np

from cxr_jax.data.duplicates.alignment import align, shared_pixels
from cxr_jax.data.duplicates.detail import coarse_detail, fine_detail
from cxr_jax.data.duplicates.grain import grain_correlation
from cxr_jax.data.duplicates.poses import pixel_centres, sample

_MIN_COARSE = 0.87  # only spares most pairs the dearer tests
_MIN_FINE = 0.9
_MIN_GRAIN = 0.28


def _grain_in_pose(sources: np.ndarray, targets: np.ndarray, poses: np.ndarray) -> np.ndarray:
    points = pixel_centres(targets.shape[-1])
    moved = sample(sources.astype(np.float32), poses @ points).reshape(targets.shape)
    shared = shared_pixels(points, poses).reshape(targets.shape)
    return grain_correlation(moved, targets.astype(np.float32), shared)


def copy_similarity(sources: np.ndarray, targets: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """For each pair of thumbnails, the correlation of their detail if they are copies, or else 0.

    `poses` (n, 3, 3) say roughly where each target lies in its source.
    """
    similarity = np.zeros(len(poses))

    poses, coarse = align(coarse_detail(sources), coarse_detail(targets), poses, steps=2)
    left = np.flatnonzero(coarse >= _MIN_COARSE)
    if len(left) == 0:
        return similarity

    poses, fine = align(fine_detail(sources[left]), fine_detail(targets[left]), poses[left], steps=3)
    passed = fine >= _MIN_FINE
    left = left[passed]
    if len(left) == 0:
        return similarity

    grain = _grain_in_pose(sources[left], targets[left], poses[passed])
    similarity[left] = np.where(grain >= _MIN_GRAIN, fine[passed].clip(max=1), 0)
    return similarity
