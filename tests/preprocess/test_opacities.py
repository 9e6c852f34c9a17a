import numpy as np
import pytest

from cxr_jax.data.sources.phantom import make_phantom
from cxr_jax.preprocess.focus import focus_on
from cxr_jax.preprocess.opacities import painted_copy

PHANTOM = make_phantom("clear", seed=0, patient=1)
PLANE = focus_on(PHANTOM.image, PHANTOM.lungs, "lungs", 112).pixels


@pytest.mark.parametrize("copy", range(1, 5))
def test_a_part_of_the_lungs_turns_whiter_and_the_standard_is_kept(copy):
    painted = painted_copy(PLANE, 0, copy)
    inside = PLANE > 0
    np.testing.assert_array_equal(painted > 0, inside)
    change = painted[inside].astype(int) - PLANE[inside]
    assert change.max() > 25
    assert np.median(change) <= 0
    assert change.mean() == pytest.approx(0, abs=1)


def test_a_copy_depends_on_its_arguments_alone():
    first = painted_copy(PLANE, 0, 1)
    np.testing.assert_array_equal(painted_copy(PLANE.copy(), 0, 1), first)
    assert (painted_copy(PLANE, 0, 2) != first).any()
    assert (painted_copy(PLANE, 1, 1) != first).any()


@pytest.mark.parametrize("level", [0, 128])
def test_a_blank_plane_stays_blank(level):
    assert (painted_copy(np.full((8, 6), level, np.uint8), 0, 1) == level).all()
