"""The one way in for an image, be it a file, an array or a Pillow image."""

import dataclasses
import io
import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageFile

from cxr_jax.data.decode.arrays import read_array, unstack
from cxr_jax.data.decode.failures import naming
from cxr_jax.data.decode.raster import FORMATS, read_pillow_image, read_raster
from cxr_jax.data.decode.strips import Depth
from cxr_jax.data.examples import Header
from cxr_jax.errors import BadImage
from cxr_jax.files import PathLike

ImageLike = PathLike | np.ndarray | Image.Image
Images = ImageLike | Sequence[ImageLike]

_borrowing_file = threading.Lock()  # One Pillow image may be handed to several threads.


@dataclasses.dataclass(frozen=True, slots=True)
class Decoded:
    """A file's picture, and the little that is kept of its header."""

    pixels: np.ndarray  # (H, W), bone bright
    format: str
    header: Header


def decode(path: PathLike) -> Decoded:
    """A radiograph with uint8 pixels. The format is known by content.

    Raises `BadImage` with the path and the cause, or its subclass `NotARadiograph` for a sound
    DICOM object of another kind.
    """
    return _decode_file(path, np.uint8)


def read_image(path: PathLike) -> np.ndarray:
    """A radiograph as float32 (H, W) in [0, 1], with bone bright and at the file's full depth."""
    return _decode_file(path, np.float32).pixels


def name_of(image: ImageLike) -> str:
    """What messages call an image."""
    if isinstance(image, str | os.PathLike):
        return str(image)
    if isinstance(image, Image.Image):
        return getattr(image, "filename", "") or "Pillow image"
    return "Image array"


def grey_pixels(image: ImageLike) -> np.ndarray:
    """A file, an array or a Pillow image as uint8 (H, W), at its own size."""
    if isinstance(image, str | os.PathLike):
        return decode(image).pixels
    if isinstance(image, Image.Image):
        with naming(name_of(image)):
            return _unless_blank(_pillow_pixels(image))
    with naming(name_of(image)):
        return _unless_blank(read_array(np.asarray(image)))


def as_image_list(images: Images) -> list[ImageLike]:
    """One image or several, as a list. An array with a leading axis is a stack of images."""
    if isinstance(images, str | os.PathLike | Image.Image):
        return [images]
    is_numeric_array = hasattr(images, "ndim") and np.asarray(images).dtype.kind not in "USOT"
    if is_numeric_array:
        return list(unstack(np.asarray(images)))
    return list(images)


def looks_like_dicom(start: bytes) -> bool:
    """Whether a file's first 132 bytes hold DICOM's marker, or open with one of its first tags."""
    if start[128:132] == b"DICM":
        return True
    return start[:2] in (b"\x02\0", b"\x08\0") and start[3:4] == b"\0"


def _decode_file(path: PathLike, depth: Depth) -> Decoded:
    with naming(path), Path(path).open("rb") as stream:
        return _decode_stream(stream, depth)


def _decode_stream(stream: BinaryIO, depth: Depth) -> Decoded:
    start = stream.read(132)
    stream.seek(0)
    if looks_like_dicom(start):
        pixels, header = _read_dicom(stream, depth)
        return Decoded(_unless_blank(pixels), "DICOM", header)
    pixels, format_name = read_raster(stream, depth)
    return Decoded(_unless_blank(pixels), format_name, Header())


def _read_dicom(stream: BinaryIO, depth: Depth) -> tuple[np.ndarray, Header]:
    try:  # Imported late: it is slow, and other formats must work without pydicom.
        from cxr_jax.data.decode.dicom import read_dicom
    except ModuleNotFoundError as error:
        if error.name != "pydicom":
            raise
        raise BadImage("is a DICOM file; to read it, run: pip install pydicom") from None
    return read_dicom(stream, depth)


def _pillow_pixels(image: Image.Image) -> np.ndarray:
    """Reads an image that was only opened from its file's bytes, which allows every check."""
    is_only_opened = isinstance(image, ImageFile.ImageFile) and image.tile and image.tell() == 0
    file = getattr(image, "fp", None)
    if not is_only_opened or file is None or image.format not in FORMATS:
        return read_pillow_image(image)
    with _borrowing_file:
        file.seek(0)
        content = io.BytesIO(file.read())
    pixels, _ = read_raster(content, np.uint8)
    return pixels


def _unless_blank(pixels: np.ndarray) -> np.ndarray:
    if pixels.min() == pixels.max():
        raise BadImage("is blank: every pixel has the same value")
    return pixels
