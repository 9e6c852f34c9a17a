"""Deciding whether two pictures show one radiograph, from those two pictures alone.

The limits are fixed. A limit drawn from the set would fail in a set that is mostly copies.
"""

import numpy as np

from cxr_jax.data.duplicates.alignment import align, shared_pixels
from cxr_jax.data.duplicates.bars import without_bars
from cxr_jax.data.duplicates.detail import coarse_detail, correlation, fine_detail
from cxr_jax.data.duplicates.grain import share_grain
from cxr_jax.data.duplicates.poses import is_level, warp

_MIN_COARSE = 0.85  # only spares most pairs the dearer tests
_MIN_DETAIL = 0.94  # tells different chests apart, and most exposures of one chest


def _coarse_fit(
    sources: np.ndarray, targets: np.ndarray, poses: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Better poses, and the correlation of the coarse detail in them."""
    source_detail = coarse_detail(sources)
    target_detail = coarse_detail(targets)
    poses = align(source_detail, target_detail, poses, steps=2)
    shared = shared_pixels(poses, target_detail.shape[-1])
    return poses, correlation(warp(source_detail, poses), target_detail, shared)


def _fine_similarity(sources: np.ndarray, targets: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """The correlation of the fine detail, or 0 where it is too low or the grain differs."""
    target_detail = fine_detail(targets)
    poses = align(fine_detail(sources), target_detail, poses, steps=1)
    shared = shared_pixels(poses, targets.shape[-1])
    # Filtering after the warp gives a cropped copy detail of the same scale as its original's.
    moved = warp(sources, poses)
    similarity = correlation(fine_detail(moved), target_detail, shared)

    copies = similarity >= _MIN_DETAIL
    if copies.any():
        copies[copies] = share_grain(moved[copies], targets[copies], shared[copies])
    return np.where(copies, similarity.clip(max=1), 0)


def copy_similarity(sources: np.ndarray, targets: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """For each pair of thumbnails, the correlation of their detail if they are copies, or else 0.

    `poses` (n, 3, 3) say roughly where each target lies in its source.
    """
    # A turned copy keeps its original's bars, slanted, so there they must stay in both.
    level = is_level(poses)[:, None, None]
    sources = np.where(level, without_bars(sources), sources).astype(np.float32)
    targets = np.where(level, without_bars(targets), targets).astype(np.float32)
    poses, coarse = _coarse_fit(sources, targets, poses)
    close = coarse >= _MIN_COARSE
    similarity = np.zeros(len(poses))
    if close.any():
        similarity[close] = _fine_similarity(sources[close], targets[close], poses[close])
    return similarity
