import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from cxr_jax.data.decode import as_image_list, grey_pixels, read_image
from cxr_jax.errors import UserError
from tests.data.writers import PICTURE, encoded, scaled, wide_png

GREY = Image.fromarray(PICTURE)


def assert_is_picture(path, mean_error=1e-3):
    image = read_image(path)
    assert image.dtype == np.float32
    assert 0 <= image.min() <= image.max() <= 1
    assert np.abs(image - PICTURE / 255).mean() < mean_error


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        *[("PNG", mode) for mode in ("L", "LA", "RGB", "RGBA", "P")],
        *[("TIFF", mode) for mode in ("L", "RGB", "CMYK", "F", "I")],
        *[("JPEG", mode) for mode in ("L", "RGB", "CMYK")],
        ("BMP", "L"),
        ("BMP", "RGB"),
        ("WEBP", "RGB"),
    ],
)
def test_formats_are_known_by_content(tmp_path, kind, mode):
    GREY.convert(mode).save(
        tmp_path / "x.dcm", kind, **({"quality": 98} if kind in ("JPEG", "WEBP") else {})
    )
    assert_is_picture(tmp_path / "x.dcm", 0.01 if kind in ("JPEG", "WEBP") else 1e-3)


@pytest.mark.parametrize("bits", [8, 10, 12, 14, 15, 16])
@pytest.mark.parametrize("form", ["PNG", "TIFF", "LA", "RGB", "RGBA"])
def test_narrow_data_in_a_16_bit_file(tmp_path, bits, form):
    values, path = scaled(bits), tmp_path / "x"
    if form in ("PNG", "TIFF"):
        Image.fromarray(values).save(path, form)
    else:
        path.write_bytes(
            wide_png(np.dstack([np.full_like(values, 65535) if c == "A" else values for c in form]))
        )
    assert_is_picture(path)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "WEBP"])
def test_exif_rotation_is_undone(tmp_path, kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    GREY.rotate(90, expand=True).save(
        tmp_path / "x", kind, exif=exif, **({"quality": 98} if kind in ("JPEG", "WEBP") else {})
    )
    assert_is_picture(tmp_path / "x", 0.01)


def test_white_is_zero_in_a_16_bit_tiff(tmp_path):
    Image.fromarray(65535 - scaled(16)).save(tmp_path / "x.tif", tiffinfo={262: 0})
    assert_is_picture(tmp_path / "x.tif")


def test_transparent_pixels_are_black(tmp_path):
    Image.fromarray(
        np.dstack([np.where(PICTURE < 30, 255, PICTURE), (PICTURE >= 30) * 255]).astype(np.uint8)
    ).save(tmp_path / "x.png")
    np.testing.assert_array_equal(grey_pixels(tmp_path / "x.png"), PICTURE * (PICTURE >= 30))


@given(st.sampled_from(["PNG", "JPEG", "TIFF", "BMP", "WEBP"]), st.floats(0, 0.97))
def test_a_truncated_file_is_refused_by_name(tmp_path_factory, kind, share):
    path = tmp_path_factory.mktemp("cut") / "cut"
    GREY.save(path, kind)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(UserError, match=str(path)):
        read_image(path)


def test_blank_and_multi_frame_files_are_refused(tmp_path):
    Image.new("L", (30, 30), 7).save(tmp_path / "blank.png")
    GREY.save(tmp_path / "stack.tif", save_all=True, append_images=[GREY])
    for name, reason in (("blank.png", "is blank"), ("stack.tif", "2 frames")):
        with pytest.raises(UserError, match=reason):
            read_image(tmp_path / name)


@pytest.mark.parametrize(
    "array",
    [
        PICTURE,
        PICTURE[..., None],
        np.dstack([PICTURE] * 3),
        PICTURE / 255,
        scaled(12),
        np.asarray(GREY.convert("RGBA")),
    ],
)
def test_arrays_follow_one_rule(array):
    (image,) = as_image_list(array)
    np.testing.assert_array_equal(grey_pixels(image), PICTURE)
    assert len(as_image_list(np.stack([array, array]))) == 2


@pytest.mark.parametrize(
    "array",
    [
        PICTURE * 1.0,
        PICTURE.astype(int),
        np.stack([PICTURE] * 3),
        np.full((9, 9), np.nan),
        PICTURE[0],
        np.zeros((2, 3, 9, 9)),
        np.zeros((9, 9), np.uint8),
        np.stack([PICTURE] * 4),
        np.moveaxis(np.dstack([PICTURE, PICTURE // 2, PICTURE, 0 * PICTURE + 255]), -1, 0),
    ],
)
def test_ambiguous_arrays_are_refused(array):
    with pytest.raises(UserError):
        [grey_pixels(image) for image in as_image_list(array)]


def test_real_files_have_dark_lungs_and_a_bright_spine(real_data):
    for path in (real_data / "formats").iterdir():
        image = np.asarray(Image.fromarray(read_image(path)).resize((20, 20), Image.Resampling.BOX))
        assert image[8:16, 9:11].mean() > image[6:10, [5, 6, 13, 14]].mean() + 0.1, path


JPEG_KINDS = [
    ("L", {}),
    ("RGB", {"optimize": True}),
    ("CMYK", {}),
    ("RGB", {"progressive": True}),
    ("L", {"restart_marker_blocks": 1}),
]


@pytest.mark.parametrize(("mode", "options"), JPEG_KINDS)
@pytest.mark.parametrize("ending", [b"\xff\xd9", bytes(5000)], ids=["marker", "zeros"])
def test_a_cut_jpeg_is_refused_however_it_ends(tmp_path, mode, options, ending):
    whole = encoded(GREY.resize((200, 200)).convert(mode), "JPEG", quality=90, **options)
    for share in (0.3, 0.45, 0.6, 0.75, 0.9):
        (tmp_path / "x").write_bytes(whole[: int(share * len(whole))] + ending)
        with pytest.raises(UserError, match="truncated"):
            grey_pixels(tmp_path / "x")


@pytest.mark.parametrize(("mode", "options"), JPEG_KINDS)
@pytest.mark.parametrize("tail", [b"", bytes(500), b"a maker's notes\xff\xd9"])
def test_a_whole_jpeg_may_end_in_middle_grey(tmp_path, mode, options, tail):
    picture = np.pad(PICTURE, 24, constant_values=128)
    whole = encoded(Image.fromarray(picture).convert(mode), "JPEG", quality=98, **options)
    (tmp_path / "x").write_bytes(whole + tail)
    assert np.abs(grey_pixels(tmp_path / "x") - picture.astype(int)).mean() < 1


@pytest.mark.parametrize("image", [GREY, Image.fromarray(scaled(12))])
@pytest.mark.parametrize("share", [0.2, 0.5, 0.95])
def test_a_png_filled_up_with_zeros_is_refused(tmp_path, image, share):
    whole = encoded(image, "PNG")
    (tmp_path / "x").write_bytes(whole[: int(share * len(whole))].ljust(len(whole), b"\0"))
    with pytest.raises(UserError, match="truncated"):
        grey_pixels(tmp_path / "x")
    with Image.open(tmp_path / "x") as opened, pytest.raises(UserError, match="truncated"):
        grey_pixels(opened)


@pytest.mark.parametrize("order", [1, -1])
def test_a_thumbnail_in_a_tiff_is_not_a_frame(tmp_path, order):
    first, second = [GREY, GREY.resize((13, 15))][::order]
    first.save(tmp_path / "x.tif", save_all=True, append_images=[second])
    assert_is_picture(tmp_path / "x.tif")


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_matches_pillow(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    GREY.save(tmp_path / "x.png", exif=exif)
    with Image.open(tmp_path / "x.png") as image:
        expected = np.asarray(ImageOps.exif_transpose(image))
        np.testing.assert_array_equal(grey_pixels(image), expected)
    np.testing.assert_array_equal(grey_pixels(tmp_path / "x.png"), expected)


def test_pillow_images_read_as_files_do(tmp_path):
    palette = Image.fromarray(255 - PICTURE)
    palette.putpalette(np.repeat(np.arange(255, -1, -1), 3).tolist())
    (tmp_path / "x").write_bytes(wide_png(np.dstack([scaled(12)] * 3)))
    with Image.open(tmp_path / "x") as opened:
        for image in (GREY, GREY.convert("RGBA"), palette, Image.fromarray(scaled(12)), opened):
            (listed,) = as_image_list(image)
            np.testing.assert_array_equal(grey_pixels(listed), PICTURE)
        opened.load()  # It is still the caller's to use.
    with pytest.raises(UserError, match="blank"):
        grey_pixels(Image.new("RGB", (30, 30)))


def test_four_different_images_are_a_stack():
    assert len(as_image_list(np.stack([np.roll(PICTURE, step) for step in range(4)]))) == 4
