"""DICOM pixels as a viewer shows them: modality transform, VOI transform, then polarity."""

from typing import BinaryIO

import numpy as np
import pydicom
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi, pixel_array
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

from cxr_jax.data.decode import codecs
from cxr_jax.data.decode.levels import BadImage, check_size, to_grey, to_unit

_END_OF_JPEG = b"\xff\xd9"


def read_dicom(stream: BinaryIO) -> tuple[np.ndarray, str, str]:
    """Brightness in [0, 1], the patient id and the view. Nothing else leaves the header."""
    header = pydicom.dcmread(stream, force=True, stop_before_pixels=True)
    if "Rows" not in header or "Columns" not in header:
        raise BadImage("a DICOM file that holds no image, or is truncated")
    check_size(header.Rows, header.Columns)
    if (frames := int(header.get("NumberOfFrames") or 1)) > 1:
        raise BadImage(f"holds {frames} frames; save the radiograph as a single frame")
    stream.seek(0)
    dataset = pydicom.dcmread(stream, force=True)
    patient, view = (str(dataset.get(tag) or "").strip() for tag in ("PatientID", "ViewPosition"))
    return _brightness(dataset, _stored_values(dataset)), patient, view


def _stored_values(dataset: pydicom.Dataset) -> np.ndarray:
    if "PixelData" not in dataset:
        raise BadImage("a DICOM file whose pixel data is missing or truncated")
    if "TransferSyntaxUID" not in dataset.file_meta:  # old archives store no file header
        implicit = dataset.original_encoding[0]
        dataset.file_meta.TransferSyntaxUID = (
            ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
        )
    # JPEG decoders fill in the missing part of a cut stream without complaint.
    if (
        "JPEG" in dataset.file_meta.TransferSyntaxUID.name
        and _END_OF_JPEG not in dataset.PixelData[-256:]
    ):
        raise BadImage("a DICOM file whose compressed pixel data is truncated")
    compressed = dataset.file_meta.TransferSyntaxUID in codecs.SYNTAXES
    values = pixel_array(dataset, decoding_plugin=codecs.PLUGIN if compressed else "")
    if values.shape[:2] != (dataset.Rows, dataset.Columns) or values.ndim > 2 + (
        dataset.SamplesPerPixel > 1
    ):
        raise BadImage("holds more pixels than one frame; save the radiograph as a single frame")
    return values


def _brightness(dataset: pydicom.Dataset, stored: np.ndarray) -> np.ndarray:
    photometric = dataset.PhotometricInterpretation
    if photometric == "PALETTE COLOR":
        return to_grey(to_unit(apply_color_lut(stored, dataset)))
    # Writers often declare all 16 bits whatever they hold.
    bits = dataset.BitsStored if dataset.BitsStored < 16 else None
    if stored.ndim == 3:
        return to_grey(to_unit(stored, bits))

    if dataset.get("VOILUTSequence"):
        depth = dataset.VOILUTSequence[0].LUTDescriptor[2]
        unit = to_unit(
            apply_voi(np.rint(apply_modality_lut(stored, dataset)).astype(np.int32), dataset),
            depth if depth < 16 else None,
        )
    elif dataset.get("WindowCenter") is not None and _first(dataset.get("WindowWidth") or 0) > 0:
        unit = _window(dataset, apply_modality_lut(stored, dataset).astype(np.float32))
    elif dataset.get("ModalityLUTSequence"):
        unit = to_unit(apply_modality_lut(stored, dataset))
    else:  # with no window, a linear rescale can only change the polarity
        unit = to_unit(stored, bits)
        unit = 1 - unit if float(dataset.get("RescaleSlope") or 1) < 0 else unit
    # A file that carries both marks means one inversion.
    inverted = photometric == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE"
    return 1 - unit if inverted else unit


def _first(value: object) -> float:
    return float(np.ravel(np.asarray(value, float))[0])


def _window(dataset: pydicom.Dataset, values: np.ndarray) -> np.ndarray:
    """The first window, by PS3.3 C.11.2.1. pydicom's own has an output range that varies."""
    centre, width = _first(dataset.WindowCenter), _first(dataset.WindowWidth)
    function = dataset.get("VOILUTFunction") or "LINEAR"
    if function == "SIGMOID":
        return 0.5 + 0.5 * np.tanh(2 * (values - centre) / width)
    if function == "LINEAR":
        centre, width = centre - 0.5, max(width - 1, 1e-6)
    return np.clip((values - centre) / width + 0.5, 0, 1)
