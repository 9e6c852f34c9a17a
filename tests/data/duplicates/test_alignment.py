import numpy as np

from cxr_jax.data.duplicates.alignment import align
from cxr_jax.data.duplicates.detail import coarse_detail
from cxr_jax.data.duplicates.poses import pose, warp
from cxr_jax.data.sources.phantom import make_phantom

PICTURES = make_phantom("focal", 0, 0, shape=(48, 48)).image[None].astype(np.float32)


def test_a_pose_of_negative_width_mirrors():
    mirrored = warp(PICTURES, pose(0, 1, -1, 0, 0)[None])
    np.testing.assert_allclose(mirrored, PICTURES[:, :, ::-1], atol=0.1)


def test_alignment_recovers_a_known_pose():
    true_pose = pose(4, 0.95, 0.97, 0.02, -0.01)[None]
    targets = warp(PICTURES, true_pose)
    start = pose(0, 1, 1, 0, 0)[None]
    found = align(coarse_detail(PICTURES), coarse_detail(targets), start, steps=6)
    np.testing.assert_allclose(found, true_pose, atol=0.015)
