"""PNG, JPEG, TIFF, BMP and WebP files, and images in memory, through Pillow."""

import functools
import io
import sys
from collections.abc import Callable
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageFile, TiffImagePlugin

from cxr_jax.data.decode import jpeg
from cxr_jax.data.decode.levels import sample_of, wide_brightness
from cxr_jax.data.decode.limits import room_for
from cxr_jax.data.decode.strips import Depth, at_depth, render, to_grey
from cxr_jax.errors import BadImage

FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")
JPEG_FORMATS = ("JPEG", "MPO")  # Pillow says MPO for a camera's JPEG that carries previews.

_WHITE_IS_ZERO = 0
_REDUCED_COPY = 1  # a bit of TIFF's NewSubfileType
_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_SAMPLE_SIDE = 128
_UNKNOWN_SCALE = "holds fractions outside 0 to 1, whose scale is unknown; rescale them"
# For each EXIF orientation: whether to mirror, and then how many quarter turns anticlockwise.
_UPRIGHT = {
    2: (True, 0),
    3: (False, 2),
    4: (True, 2),
    5: (True, 1),
    6: (False, 3),
    7: (True, 3),
    8: (False, 1),
}


def read_raster(stream: BinaryIO, depth: Depth) -> tuple[np.ndarray, str]:
    """A file's upright grey pixels, and the name of its format."""
    image = open_raster(stream)
    with room_for(image.height, image.width):
        if _is_wide_colour(image):
            pixels = _wide_colour(image, stream, depth)
        elif _is_wide_grey(image):
            pixels = read_strictly(image, stream, functools.partial(_wide_grey, depth=depth))
        else:
            pixels = at_depth(read_strictly(image, stream, _drafted_grey), depth)
        pixels = upright(pixels, image)
        format_name = str(image.format)
        del image  # Its memory must be free before another image takes the room.
    return pixels, format_name


def read_pillow_image(image: Image.Image) -> np.ndarray:
    """The upright uint8 pixels of an image in memory, which is left as it is."""
    with room_for(image.height, image.width):
        if _is_wide_grey(image):
            return upright(_wide_grey(image, np.uint8), image)
        return upright(_narrow_grey(image), image)


def open_raster(stream: BinaryIO, formats: tuple[str, ...] = FORMATS) -> ImageFile.ImageFile:
    """A file's one image, not yet decoded. Thumbnails and previews do not count as frames."""
    image = Image.open(stream, formats=formats)
    frames = getattr(image, "n_frames", 1)
    if frames > 1 and isinstance(image, TiffImagePlugin.TiffImageFile):
        pages = _full_size_pages(image)
        image.seek(pages[0])
        frames = len(pages)
    if frames > 1 and image.format not in JPEG_FORMATS:
        raise BadImage(f"holds {frames} frames; save the radiograph as a single frame")
    return image


def _full_size_pages(image: TiffImagePlugin.TiffImageFile) -> list[int]:
    """The pages that are neither marked as reduced nor at most half as long as the largest."""
    lengths = {}
    for page in range(image.n_frames):
        image.seek(page)
        if not image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & _REDUCED_COPY:
            lengths[page] = max(image.size)
    if not lengths:
        raise BadImage("holds only thumbnails")
    longest = max(lengths.values())
    return [page for page, length in lengths.items() if 2 * length > longest]


def read_strictly(
    image: ImageFile.ImageFile, stream: BinaryIO, read: Callable[[Image.Image], np.ndarray]
) -> np.ndarray:
    """`read(image)`, for a file that proves whole. Pillow alone would show what is left of one."""
    _verify_checksums(image, stream)
    pixels = read(image)
    if image.format in JPEG_FORMATS:
        stream.seek(0)
        jpeg.check_whole(stream.read(), pixels, lambda data: read(Image.open(io.BytesIO(data))))
    return pixels


def _verify_checksums(image: Image.Image, stream: BinaryIO) -> None:
    if image.format == "PNG":
        Image.open(stream, formats=["PNG"]).verify()


def upright(pixels: np.ndarray, image: Image.Image) -> np.ndarray:
    """The pixels of a decoded image, turned as its EXIF orientation asks."""
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    if orientation not in _UPRIGHT:
        return pixels
    mirror, quarter_turns = _UPRIGHT[orientation]
    if mirror:
        pixels = np.fliplr(pixels)
    return np.ascontiguousarray(np.rot90(pixels, quarter_turns))


def rows_of(image: Image.Image, rows: slice) -> Image.Image:
    """A strip of an image, at its full width."""
    if rows.stop - rows.start == image.height:
        return image
    return image.crop((0, rows.start, image.width, rows.stop))


def _drafted_grey(image: Image.Image) -> np.ndarray:
    image.draft("L", None)  # A JPEG then skips its colour planes.
    return _narrow_grey(image)


def _narrow_grey(image: Image.Image) -> np.ndarray:
    """uint8 (H, W) from an image of 8 bits a channel or fewer."""
    image.load()
    if image.mode == "L" and not image.has_transparency_data:
        return np.asarray(image)
    shape = (image.height, image.width)
    return render(shape, lambda rows: _luminance(rows_of(image, rows)), np.uint8)


def _luminance(strip: Image.Image) -> np.ndarray:
    if not strip.has_transparency_data:
        return np.asarray(strip.convert("L"))
    with_alpha = strip.convert("RGBA").convert("LA")
    if with_alpha.getchannel("A").getextrema()[0] == 255:
        return np.asarray(with_alpha.getchannel("L"))
    return to_grey(np.asarray(with_alpha, np.float32) / 255)


def _sample(image: Image.Image) -> np.ndarray:
    size = (min(image.width, _SAMPLE_SIDE), min(image.height, _SAMPLE_SIDE))
    return sample_of(np.asarray(image.resize(size, Image.Resampling.NEAREST)))


def _is_wide_grey(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def _wide_grey(image: Image.Image, depth: Depth) -> np.ndarray:
    """Grey that is stored in 16 or 32 bits, as integers or as floats."""
    image.load()
    lowest, highest = (0, 65535)
    if image.mode in ("I", "F"):
        lowest, highest = np.ravel(image.getextrema())
    is_unit = image.mode == "F" and lowest >= 0 and highest <= 1
    sample = _sample(image)
    if not np.isfinite([lowest, highest]).all() or not np.isfinite(sample).all():
        raise BadImage(_UNKNOWN_SCALE)
    from_integers = wide_brightness(sample, int(lowest))
    tags = getattr(image, "tag_v2", {})
    is_inverted = tags.get(ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO

    def brightness_of(rows: slice) -> np.ndarray:
        values = np.asarray(rows_of(image, rows))
        if image.mode == "F":
            _check_floats(values, is_unit)
        unit = values if is_unit else from_integers(values)
        return 1 - unit if is_inverted else unit

    return render((image.height, image.width), brightness_of, depth)


def _check_floats(values: np.ndarray, is_unit: bool) -> None:
    if np.isnan(values).any() or not (is_unit or np.array_equal(values, np.rint(values))):
        raise BadImage(_UNKNOWN_SCALE)


def _raw_mode(image: ImageFile.ImageFile) -> str:
    arguments = image.tile[0].args if image.tile else ""
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _is_wide_colour(image: ImageFile.ImageFile) -> bool:
    # In a BMP file, 16 counts the bits of a whole pixel.
    return image.mode.startswith("RGB") and ";16" in _raw_mode(image) and image.format != "BMP"


def _decode_as(image: ImageFile.ImageFile, raw_mode: str) -> None:
    image.tile = [
        tile._replace(args=(raw_mode, *tile.args[1:]) if isinstance(tile.args, tuple) else raw_mode)
        for tile in image.tile
    ]
    image.load()


def _wide_colour(image: ImageFile.ImageFile, stream: BinaryIO, depth: Depth) -> np.ndarray:
    """16-bit colour. Pillow keeps only the high bytes, which would leave 12-bit data nearly black."""
    _verify_checksums(image, stream)
    raw_mode = _raw_mode(image)
    if raw_mode == "LA;16B":  # Its four bytes fit the four channels of RGBA.
        _decode_as(image, "RGBA")
        low_bytes = None
    else:
        low_bytes = open_raster(stream)
        _decode_as(low_bytes, raw_mode[:-1] + _OTHER_BYTE[raw_mode[-1]])
        image.load()

    def values_in(part_of: Callable[[Image.Image], np.ndarray]) -> np.ndarray:
        first = part_of(image).astype(np.uint16)
        if low_bytes is None:
            return first[..., ::2] << 8 | first[..., 1::2]
        return first << 8 | part_of(low_bytes)

    brightness = wide_brightness(values_in(_sample))

    def brightness_of(rows: slice) -> np.ndarray:
        return brightness(values_in(lambda whole: np.asarray(rows_of(whole, rows))))

    return render((image.height, image.width), brightness_of, depth)
