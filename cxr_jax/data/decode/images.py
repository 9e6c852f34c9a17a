"""The one way in for an image: one decoder and one resize, for files and arrays alike."""

import collections
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from PIL import Image, UnidentifiedImageError

from cxr_jax.data.decode.levels import BadImage, check_size, to_grey, wide_to_grey
from cxr_jax.data.decode.raster import read_raster
from cxr_jax.files import PathLike

ImageLike = PathLike | np.ndarray
Images = ImageLike | Sequence[ImageLike]

_MIN_ARRAY_SIDE = 5  # anything smaller could be a channel axis


class Decoded(NamedTuple):
    pixels: np.ndarray  # (H, W), bone bright: uint8, or float32 in [0, 1]
    format: str
    patient: str = ""
    view: str = ""


def looks_like_dicom(start: bytes) -> bool:
    """By the marker after the preamble, or by the first tag of a file that has neither."""
    return start[128:132] == b"DICM" or (
        start[:2] in (b"\x02\0", b"\x08\0") and start[3:4] == b"\0"
    )


def _decode_stream(stream: BinaryIO) -> Decoded:
    start = stream.read(132)
    stream.seek(0)
    if not looks_like_dicom(start):
        return Decoded(*read_raster(stream))
    from cxr_jax.data.decode.dicom import read_dicom  # pydicom is slow to import

    pixels, patient, view = read_dicom(stream)
    return Decoded(pixels, "DICOM", patient, view)


def decode(path: PathLike) -> Decoded:
    try:
        with Path(path).open("rb") as stream:
            decoded = _decode_stream(stream)
        if decoded.pixels.min() == decoded.pixels.max():
            raise BadImage("is blank: every pixel has the same value")
        return decoded
    except MemoryError:
        raise
    except Exception as error:  # decoders report damaged files through many exception types
        raise BadImage(f"{path}: {_reason(error)}") from error


def _reason(error: Exception) -> str:
    if isinstance(error, BadImage):
        return str(error)
    if isinstance(error, UnidentifiedImageError):
        return "is not a readable DICOM, PNG, JPEG, TIFF, BMP or WebP image"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return f"is damaged or truncated ({' '.join(str(error).split())})"


def read_image(path: PathLike) -> np.ndarray:
    """A radiograph as float32 (H, W) in [0, 1], with bone bright. The format is known by content."""
    pixels = decode(path).pixels
    return pixels / np.float32(255) if pixels.dtype == np.uint8 else pixels.astype(np.float32)


def _from_array(array: np.ndarray) -> np.ndarray:
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[-1] in (1, 3, 4))
    if not shaped or min(array.shape[:2]) < _MIN_ARRAY_SIDE:
        raise BadImage(
            f"An image array must be (H, W) or (H, W, 1, 3 or 4), not {array.shape}. Channels come last."
        )
    check_size(*array.shape[:2])
    if array.dtype == np.uint8:
        return array if array.ndim == 2 else to_grey(array / np.float32(255))
    if array.dtype == np.uint16:
        return wide_to_grey(array)
    if array.dtype.kind == "f" and array.min() >= 0 and array.max() <= 1:
        return to_grey(array.astype(np.float32))
    raise BadImage(
        f"The scale of a {array.dtype} array from {array.min()} to {array.max()} is ambiguous. "
        "Pass uint8, uint16, or floats from 0 to 1."
    )


def as_image_list(images: Images) -> list[ImageLike]:
    """One image or several, as a list. An array with a leading axis is a stack of images."""
    if isinstance(images, str | os.PathLike):
        return [images]
    if not hasattr(images, "ndim") or np.asarray(images).dtype.kind in "USO":
        return list(images)
    array = np.asarray(images)
    if array.ndim < 3 or (array.ndim == 3 and array.shape[-1] < _MIN_ARRAY_SIDE):
        return [array]
    if array.ndim == 3 and len(array) == 3 and (array == array[0]).all():
        raise BadImage(
            f"An array {array.shape} of equal planes is ambiguous: three images, or one with "
            "channels first. Pass a list of images, each with channels last."
        )
    return list(array)


def to_bytes(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.dtype == np.uint8 else np.rint(pixels * 255).astype(np.uint8)


def grey_pixels(image: ImageLike) -> np.ndarray:
    """A file or an array as uint8 (H, W) at its own size."""
    is_file = isinstance(image, str | os.PathLike)
    return to_bytes(decode(image).pixels if is_file else _from_array(np.asarray(image)))  # type: ignore[arg-type]


def resize(pixels: np.ndarray, size: int) -> np.ndarray:
    """uint8 (H, W) to (size, size), antialiased. The aspect is not kept, as in both papers."""
    image = Image.fromarray(pixels)
    return np.asarray(image.resize((size, size), Image.Resampling.BILINEAR, reducing_gap=2))


def in_parallel[T, U](
    function: Callable[[T], U], items: Iterable[T], ahead: int = 16
) -> Iterator[U | BadImage]:
    """`function` of each item, in order, with a bad image's error in place of its result.

    Decoders release the GIL, so threads suffice. Each works at most `ahead` items ahead.
    """

    def attempt(item: T) -> U | BadImage:
        try:
            return function(item)
        except BadImage as error:
            return BadImage(str(error))  # without the traceback, which would keep the pixels alive

    workers = min(os.cpu_count() or 1, 32)
    pending: collections.deque[Future[Any]] = collections.deque()
    with ThreadPoolExecutor(workers) as pool:
        for item in items:
            pending.append(pool.submit(attempt, item))
            if len(pending) > ahead * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def load_images(images: Iterable[ImageLike], size: int) -> Iterator[np.ndarray | BadImage]:
    """Each image as a model sees it, uint8 (size, size), or its error."""
    return in_parallel(lambda image: resize(grey_pixels(image), size), images)
