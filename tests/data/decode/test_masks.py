import numpy as np
import pytest
from PIL import Image, ImageFilter

from cxr_jax.data.decode import read_mask
from cxr_jax.errors import BadImage
from tests.data.writers import encoded

ROW, COLUMN = np.mgrid[:120, :100]
LABELS = sum(
    label * (np.hypot((ROW - 60) / 2.2, COLUMN - centre) < 18)
    for label, centre in ((1, 27), (2, 73))
).astype(np.uint8)
LUNGS = LABELS > 0


def painted(*colours, dtype=np.uint8):
    return Image.fromarray(np.array(colours, dtype)[LABELS])


def with_palette(*colours):
    image = Image.fromarray(LABELS)
    image.putpalette(np.ravel(colours).tolist())
    return image


@pytest.fixture
def mask_of(tmp_path):
    def read(content):
        (tmp_path / "mask").write_bytes(content)
        return read_mask(tmp_path / "mask")

    return read


@pytest.mark.parametrize(
    ("image", "kind"),
    [
        (painted(0, 1, 2), "PNG"),
        (painted(0, 255, 255), "PNG"),
        (painted(0, 1, 255), "BMP"),
        (painted(0, 1, 2, dtype=np.uint16), "PNG"),
        (painted(0, 1, 1, dtype=np.float32), "TIFF"),
        (Image.fromarray(LUNGS), "PNG"),
        (painted((0, 0, 0), (255, 0, 0), (0, 0, 128)), "PNG"),
        (painted((0, 0, 0), (1, 1, 1), (2, 2, 2)), "PNG"),
        (painted((0, 0, 0, 255), (255, 0, 0, 255), (0, 255, 0, 255)), "PNG"),
        (painted((255, 255, 255, 0), (255, 0, 0, 128), (0, 0, 255, 128)), "PNG"),
        (painted((0, 0, 0, 0), (0, 0, 0, 255), (0, 0, 0, 255)), "PNG"),
        (with_palette((0, 0, 0), (128, 0, 0), (0, 128, 0)), "GIF"),
        (with_palette((68, 1, 84), (33, 145, 140), (253, 231, 37)), "PNG"),
        (with_palette((0, 0, 0), (0, 0, 0), (0, 0, 0)), "PNG"),
    ],
)
def test_every_label_is_marked(mask_of, image, kind):
    mask = mask_of(encoded(image, kind))
    assert mask.dtype == bool
    np.testing.assert_array_equal(mask, LUNGS)


@pytest.mark.parametrize("quality", [30, 75, 100])
@pytest.mark.parametrize("levels", [(0, 255, 255), (0, 100, 255)])
@pytest.mark.parametrize("saved_again", [False, True])
def test_the_ripples_of_a_lossy_mask_are_not_marked(
    tmp_path, mask_of, quality, levels, saved_again
):
    mask = mask_of(encoded(painted(*levels), "JPEG", quality=quality))
    if saved_again:
        mask = mask_of(encoded(Image.open(tmp_path / "mask"), "PNG"))
    assert (mask != LUNGS).mean() < 0.005


def test_a_soft_edge_adds_no_area(mask_of):
    soft = painted(0, 255, 255).filter(ImageFilter.GaussianBlur(2))
    assert (mask_of(encoded(soft, "PNG")) != LUNGS).mean() < 0.005


@pytest.mark.parametrize("value", [0, 255])
def test_a_mask_may_be_empty_or_full(mask_of, value):
    assert mask_of(encoded(Image.new("L", (9, 9), value), "PNG")).mean() == value / 255


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_a_damaged_mask_is_refused_by_name(tmp_path, mask_of, kind):
    whole = encoded(painted(0, 255, 255), kind)
    with pytest.raises(BadImage, match=str(tmp_path)):
        mask_of(whole[: len(whole) // 2].ljust(len(whole), b"\0"))
