import numpy as np
import pytest
from PIL import Image

from cxr_jax.data.sources.phantom import make_phantom
from cxr_jax.preprocess.focus import focus_on
from cxr_jax.preprocess.view import Box

SHAPE = (300, 260)
PHANTOM = make_phantom("focal", seed=0, patient=1, shape=SHAPE)


def soft(mask):
    return np.asarray(Image.fromarray(mask.astype(np.float32)).resize((128, 128), Image.BOX))


def focused(image=PHANTOM.image, lungs=PHANTOM.lungs, focus="lungs"):
    return focus_on(image, soft(lungs), focus, 112)


def test_the_box_is_the_lungs_with_a_margin():
    lungs = np.zeros((100, 100), np.float32)
    lungs[20:70, 10:40] = lungs[20:70, 60:90] = 1
    assert focus_on(PHANTOM.image, lungs, "lungs", 56).box == Box(0.09, 0.19, 0.91, 0.71)
    chest = focus_on(PHANTOM.image, lungs, "chest", 56).box
    assert chest == pytest.approx((0.049, 0.164, 0.951, 0.7724))


def test_the_lungs_are_standardised_and_all_else_is_zero():
    plane = focused().pixels
    assert (plane.dtype, plane.shape) == (np.uint8, (112, 112))
    assert plane[plane > 0].mean() == pytest.approx(128, abs=4)
    assert plane[plane > 0].std() == pytest.approx(50, abs=10)
    assert not plane[:, 56].any()
    assert not plane[0, 0]


def test_the_chest_is_not_blanked():
    assert focused(focus="chest").pixels.all()


@pytest.mark.parametrize("focus", ["lungs", "chest"])
def test_exposure_and_a_corner_marker_change_nothing(focus):
    dim = PHANTOM.image // 2
    marked = 2 * dim + 1
    marked[:20, :20] = 255
    difference = focused(dim, focus=focus).pixels.astype(int) - focused(marked, focus=focus).pixels
    assert np.abs(difference).max() <= 1


def test_wide_margins_cost_no_detail():
    wide = focus_on(np.pad(PHANTOM.image, 300), np.pad(PHANTOM.lungs, 300), "lungs", 112)
    tight = focus_on(PHANTOM.image, PHANTOM.lungs, "lungs", 112)
    assert np.abs(wide.pixels.astype(int) - tight.pixels).mean() < 0.1


@pytest.mark.parametrize("focus", ["lungs", "chest"])
def test_a_map_lands_where_its_pixels_came_from(focus):
    image = np.full(SHAPE, 50, np.uint8)
    image[98:103, 68:73] = 250
    view = focused(image, focus=focus)
    heat = view.map_back(np.float32(view.pixels > 200), SHAPE)
    centre = (np.indices(SHAPE) * heat).sum((1, 2)) / heat.sum()
    assert centre == pytest.approx((100, 70), abs=1.5)


def test_a_map_covers_the_lungs_and_little_else_at_any_shape():
    view = focused()
    heat = view.map_back(np.ones((8, 8)), SHAPE)
    assert heat[PHANTOM.lungs].mean() > 0.999
    assert heat.sum() < 1.3 * PHANTOM.lungs.sum()
    assert view.map_back(np.ones((8, 8)), (75, 65)).mean() == pytest.approx(heat.mean(), abs=0.03)


def test_a_blank_picture_with_no_lungs_is_kept_whole():
    view = focused(np.zeros((9, 7), np.uint8), np.zeros(SHAPE, bool))
    assert view.box == Box(0, 0, 1, 1)
    assert (view.pixels == 128).all()
