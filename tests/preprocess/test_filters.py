"""Stored views were made with SciPy, so ours must give its values to the last bit."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import ndimage

from cxr_jax.preprocess.filters import distance_to, gaussian_filter, maximum_filter, uniform_filter
from cxr_jax.preprocess.regions import holes_in, label_regions


@st.composite
def pictures(draw):
    shape = draw(st.tuples(st.integers(1, 40), st.integers(1, 40)))
    return np.random.default_rng(draw(st.integers(0, 999))).random(shape, np.float32)


@given(pictures(), st.sampled_from([3, 5, 17]))
def test_filters_equal_scipys(picture, size):
    assert_array_equal(
        uniform_filter(picture, size), ndimage.uniform_filter(picture, size), strict=True
    )
    assert_array_equal(gaussian_filter(picture), ndimage.gaussian_filter(picture, 1), strict=True)
    mask = picture > 0.97
    assert_array_equal(maximum_filter(mask, size), ndimage.maximum_filter(mask, size), strict=True)


@given(pictures(), st.integers(1, 8))
def test_distances_equal_scipys_within_the_reach(picture, reach):
    mask = picture >= 0.97 * picture.max()
    expected = ndimage.distance_transform_edt(~mask).clip(max=reach)
    assert_array_equal(distance_to(mask, reach), expected, strict=True)


@given(pictures(), st.sampled_from([0, 0.2, 0.4, 0.6, 1]))
def test_regions_and_holes_equal_scipys(picture, level):
    mask = picture >= level
    assert_array_equal(label_regions(mask), ndimage.label(mask)[0])
    assert_array_equal(holes_in(mask), ndimage.binary_fill_holes(mask) & ~mask)
