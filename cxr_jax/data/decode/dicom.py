"""Reading a DICOM file: its header first, and then the stored values of its one frame."""

import contextlib
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.pixels import as_pixel_options, get_decoder

from cxr_jax.data.decode import codecs
from cxr_jax.data.decode.dicom_display import display_function
from cxr_jax.data.decode.dicom_header import check_kind, read_header
from cxr_jax.data.decode.failures import is_system_error
from cxr_jax.data.decode.levels import picture_values, sample_of
from cxr_jax.data.decode.limits import room_for
from cxr_jax.data.decode.strips import Depth, render
from cxr_jax.data.examples import Header
from cxr_jax.errors import BadImage


def read_dicom(stream: BinaryIO, depth: Depth) -> tuple[np.ndarray, Header]:
    """The pixels as a viewer shows them, and the few fields that leave the header."""
    with _reading("header"):
        dataset = pydicom.dcmread(stream, force=True, stop_before_pixels=True)
        check_kind(dataset)
        header = read_header(dataset)
        if not dataset.get("Rows") or not dataset.get("Columns"):
            raise BadImage("is a DICOM file that holds no image, or is truncated")
        height, width = int(dataset.Rows), int(dataset.Columns)
        frames = int(dataset.get("NumberOfFrames") or 1)
    if frames > 1:
        raise BadImage(f"holds {frames} frames; save the radiograph as a single frame")
    with room_for(height, width):
        return _pixels(stream, depth), header


@contextlib.contextmanager
def _reading(part: str) -> Iterator[None]:
    """Replaces pydicom's errors, which may quote the header, with one that names only the part."""
    try:
        yield
    except Exception as error:
        if isinstance(error, BadImage) or is_system_error(error):
            raise
        raise BadImage(f"is a DICOM file whose {part} is damaged or truncated") from None


def _pixels(stream: BinaryIO, depth: Depth) -> np.ndarray:
    with _reading("pixel data"):
        stream.seek(0)
        dataset = pydicom.dcmread(stream, force=True)
        stored, photometric = _stored_values(dataset)
    with _reading("window, rescale or lookup table"):
        display = display_function(dataset, stored, photometric)
        return render(stored.shape, lambda rows: display(stored[rows]), depth)


def _transfer_syntax(dataset: Dataset) -> uid.UID:
    if "TransferSyntaxUID" in dataset.file_meta:
        return dataset.file_meta.TransferSyntaxUID
    is_implicit, _ = dataset.original_encoding  # Old archives store no file header.
    return uid.ImplicitVRLittleEndian if is_implicit else uid.ExplicitVRLittleEndian


def _stored_values(dataset: Dataset) -> tuple[np.ndarray, str]:
    """The frame's values, (H, W) or (H, W, 3), and the photometric interpretation they are in."""
    if "PixelData" not in dataset:
        raise BadImage("is a DICOM file whose pixel data is missing or truncated")
    syntax = _transfer_syntax(dataset)
    if syntax not in (*codecs.SYNTAXES, *uid.UncompressedTransferSyntaxes, uid.RLELossless):
        raise BadImage("is compressed in a way that cannot be read; export it uncompressed")
    codecs.check_installed(syntax, dataset.SamplesPerPixel, dataset.BitsStored)
    dataset.file_meta.TransferSyntaxUID = syntax
    options = as_pixel_options(dataset)
    spare_low_bits = (dataset.get("HighBit") or 0) + 1 - dataset.BitsStored
    is_shifted = spare_low_bits > 0 and dataset.HighBit < dataset.BitsAllocated
    if is_shifted:
        options["correct_unused_bits"] = False
    values, properties = get_decoder(syntax).as_array(
        dataset,
        raw=True,  # pydicom would convert colour through float copies of the whole frame.
        decoding_plugin=codecs.PLUGIN if syntax in codecs.SYNTAXES else "",
        **options,
    )
    del dataset.PixelData
    axes = 3 if dataset.SamplesPerPixel > 1 else 2
    if values.ndim != axes or values.shape[:2] != (dataset.Rows, dataset.Columns):
        raise BadImage("holds more pixels than one frame; save the radiograph as a single frame")
    if is_shifted:
        _keep_stored_bits(values, dataset.BitsStored, spare_low_bits)
    return values, str(properties["photometric_interpretation"])


def _keep_stored_bits(values: np.ndarray, bits: int, spare_low_bits: int) -> None:
    """Moves the bits that end at High Bit down to zero, in place, and clears the others.

    Some writers give the container's top bit as High Bit, and store their values at the bottom.
    """
    picture = picture_values(sample_of(values))
    if int(picture[-1]) >= 2**bits or int(picture[0]) < -(2 ** (bits - 1)):
        values >>= spare_low_bits
    unused_bits = max(8 * values.itemsize - bits, 0)
    values <<= unused_bits
    values >>= unused_bits
