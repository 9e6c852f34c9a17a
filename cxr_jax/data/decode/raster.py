"""PNG, JPEG, TIFF, BMP and WebP files, through Pillow."""

import sys
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageFile, ImageOps

from cxr_jax.data.decode.levels import MAX_PIXELS, BadImage, check_size, to_grey, wide_to_grey

_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")
_TIFF_PHOTOMETRIC, _WHITE_IS_ZERO = 262, 0
_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


def read_raster(stream: BinaryIO) -> tuple[np.ndarray, str]:
    """Upright grey pixels, as uint8 or as floats in [0, 1], and the format's name."""
    try:
        image = Image.open(stream, formats=_FORMATS)
    except Image.DecompressionBombError:
        raise BadImage(
            f"is past the limit of {MAX_PIXELS // 10**6} megapixels; reduce it"
        ) from None
    check_size(image.height, image.width)
    # A camera's JPEG may carry previews, which Pillow counts as frames.
    if image.format != "MPO" and (frames := getattr(image, "n_frames", 1)) > 1:
        raise BadImage(f"holds {frames} frames; save the radiograph as a single frame")
    return _grey(image, stream), str(image.format)


def _upright(image: Image.Image) -> Image.Image:
    ImageOps.exif_transpose(image, in_place=True)
    return image


def _grey(image: ImageFile.ImageFile, stream: BinaryIO) -> np.ndarray:
    if image.mode.startswith("RGB") and ";16" in _raw_mode(image) and image.format != "BMP":
        return wide_to_grey(_wide_colour(image, stream))
    if image.mode.startswith(("I", "F")):
        inverted = getattr(image, "tag_v2", {}).get(_TIFF_PHOTOMETRIC) == _WHITE_IS_ZERO
        unit = _wide_grey(np.asarray(_upright(image)))
        return 1 - unit if inverted else unit
    image.draft("L", None)  # a JPEG then skips its colour planes
    upright = _upright(image)
    if upright.has_transparency_data:
        upright = upright.convert("RGBA").convert("LA")
        if upright.getchannel("A").getextrema()[0] != 255:
            return to_grey(np.asarray(upright, np.float32) / 255)
    return np.asarray(upright if upright.mode == "L" else upright.convert("L"))


def _wide_grey(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "f":
        if values.min() >= 0 and values.max() <= 1:
            return values
        if not np.isfinite(values).all() or (values != np.rint(values)).any():
            raise BadImage("holds fractions outside 0 to 1, whose scale is unknown; rescale them")
    return wide_to_grey(values)


def _raw_mode(image: ImageFile.ImageFile) -> str:
    arguments = image.tile[0].args if image.tile else ""
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _wide_colour(image: ImageFile.ImageFile, stream: BinaryIO) -> np.ndarray:
    """16-bit colour. Pillow keeps only the high bytes, which would leave 12-bit data nearly black."""
    raw_mode = _raw_mode(image)

    def read_as(mode: str) -> np.ndarray:
        again = Image.open(stream, formats=_FORMATS)
        again.tile = [
            tile._replace(args=(mode, *tile.args[1:]) if isinstance(tile.args, tuple) else mode)
            for tile in again.tile
        ]
        return np.asarray(_upright(again), np.uint16)

    if raw_mode == "LA;16B":  # its four bytes fit the four channels of RGBA
        channels = read_as("RGBA")
        return channels[..., ::2] << 8 | channels[..., 1::2]
    return read_as(raw_mode) << 8 | read_as(raw_mode[:-1] + _OTHER_BYTE[raw_mode[-1]])
