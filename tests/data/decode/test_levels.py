import numpy as np
import pytest
from PIL import Image, ImageDraw

from cxr_jax.data.decode import grey_pixels
from tests.data.writers import PICTURE, dicom, save, scaled, wide_png


def with_strays(kind, bits):
    values = np.kron(scaled(bits), np.ones((8, 8), np.uint16))
    if kind == "one hot pixel":
        values[0, 0] = 2**bits
    elif kind == "many hot pixels":
        random = np.random.default_rng(0)
        values.flat[random.choice(values.size, 500)] = random.integers(2**bits, 2**16, 500)
    elif kind == "border":
        values[:, :90] = 65535
    else:
        ink = Image.new("L", values.shape[::-1])
        ImageDraw.Draw(ink).text((10, 10), "PORTABLE AP\nERECT L", 255, font_size=40)
        values = np.maximum(values, np.asarray(ink, np.uint16) * 257)
    return values


@pytest.mark.parametrize("kind", ["one hot pixel", "many hot pixels", "border", "lettering"])
@pytest.mark.parametrize("bits", [8, 12, 14])
@pytest.mark.parametrize("form", ["array", "PNG", "RGB", "DICOM"])
def test_stray_values_turn_white_and_set_no_scale(tmp_path, kind, bits, form):
    values, path = with_strays(kind, bits), tmp_path / "x"
    if form == "PNG":
        Image.fromarray(values).save(path, "PNG")
    elif form == "RGB":
        path.write_bytes(wide_png(np.dstack([values] * 3)))
    elif form == "DICOM":
        save(dicom(values, 16), path)
    pixels = grey_pixels(values if form == "array" else path)
    expected = np.rint(np.minimum(values / (2**bits - 1), 1) * 255)
    assert np.abs(pixels - expected).max() <= 1


def test_a_small_picture_on_a_wide_black_ground_sets_the_scale():
    np.testing.assert_array_equal(grey_pixels(np.pad(scaled(12), 200)), np.pad(PICTURE, 200))


def test_a_dark_picture_keeps_its_bright_parts():
    values = np.rint((PICTURE / 255) ** 3 * 4095).astype(np.uint16)
    np.testing.assert_array_equal(grey_pixels(values), np.rint(values / 4095 * 255))
