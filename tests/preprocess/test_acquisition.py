import numpy as np
import pytest

from cxr_jax.data.sources.phantom import make_phantom
from cxr_jax.preprocess.acquisition import altered_copy
from cxr_jax.preprocess.focus import focus_on

PHANTOM = make_phantom("focal", seed=0, patient=1)
PLANE = focus_on(PHANTOM.image, PHANTOM.lungs, "lungs", 112).pixels


def test_copy_zero_is_the_plane():
    np.testing.assert_array_equal(altered_copy(PLANE, 5, 0), PLANE)


def test_a_copy_depends_on_its_arguments_alone():
    plane = PLANE.copy()
    first = altered_copy(plane, 0, 1)
    np.testing.assert_array_equal(plane, PLANE)
    np.testing.assert_array_equal(altered_copy(np.asfortranarray(PLANE), 0, 1), first)
    assert (altered_copy(PLANE, 0, 2) != first).mean() > 0.3
    assert (altered_copy(PLANE, 1, 1) != first).mean() > 0.3


@pytest.mark.parametrize("copy", range(1, 6))
def test_a_copy_keeps_the_anatomy_and_the_standard(copy):
    altered = altered_copy(PLANE, 0, copy)
    assert (altered.dtype, altered.shape) == (np.uint8, PLANE.shape)
    assert ((altered > 0) == (PLANE > 0)).mean() > 0.85
    assert altered[altered > 0].mean() == pytest.approx(PLANE[PLANE > 0].mean(), abs=4)
    assert altered[altered > 0].std() == pytest.approx(PLANE[PLANE > 0].std(), rel=0.15)
    both = (altered > 0) & (PLANE > 0)
    assert np.corrcoef(altered[both], PLANE[both])[0, 1] > 0.4


def test_the_outline_draws_no_halo():
    flat = np.where(PLANE > 0, 100, 0).astype(np.uint8)
    assert set(np.unique(altered_copy(flat, 0, 1))) == {0, 100}


def test_an_empty_plane_stays_empty():
    assert not altered_copy(np.zeros((8, 6), np.uint8), 0, 1).any()
