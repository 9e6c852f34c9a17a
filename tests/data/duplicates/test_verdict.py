import numpy as np
from PIL import Image

from cxr_jax.data.duplicates.poses import pose
from cxr_jax.data.duplicates.verdict import copy_similarity
from cxr_jax.data.sources.phantom import make_phantom


def similarity(source, target, rough_pose):
    small = [
        Image.fromarray(p).resize((48, 48), Image.Resampling.BILINEAR) for p in (source, target)
    ]
    return copy_similarity(np.array(small[:1]), np.array(small[1:]), rough_pose[None])[0]


def test_a_copy_between_black_bars_is_a_copy():
    film = make_phantom("clear", 0, 0).image
    padded = np.pad(film, ((0, 0), (12, 12)))
    assert similarity(padded, film, pose(0, 1, 0.86, 0, 0)) > 0.98


def test_another_exposure_of_the_same_anatomy_is_no_copy():
    first = make_phantom("clear", 0, 0, visit=0).image
    second = make_phantom("clear", 0, 0, visit=1).image
    assert similarity(first, second, pose(0, 1, 1, 0, 0)) == 0
