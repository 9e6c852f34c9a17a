"""The files that the contenders read."""

import itertools
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
from PIL import Image
from pydicom import uid

from cxr_jax.data.loading import open_source
from cxr_jax.data.sources import expand_paths
from cxr_jax.data.sources.phantom import make_phantom, write_phantoms
from cxr_jax.files import write_csv
from cxr_jax.preprocess.preprocessing import Preprocessing

_DICOM_SIDE, _DICOM_BITS, _DICOM_FILES = 2048, 12, 8
_NOISE = 12  # levels, which makes a phantom compress about as badly as a radiograph

SYNTAXES = {
    "uncompressed": uid.ExplicitVRLittleEndian,
    "RLE": uid.RLELossless,
    "JPEG baseline": uid.JPEGBaseline8Bit,
    "JPEG 12-bit": uid.JPEGExtended12Bit,
    "JPEG lossless": uid.JPEGLosslessSV1,
    "JPEG-LS": uid.JPEGLSLossless,
    "JPEG 2000": uid.JPEG2000Lossless,
}


def write_epoch_data(folder: Path, train: int, size: int) -> None:
    """The same phantoms as files for us, and already decoded for the peers."""
    manifest = write_phantoms(folder, train + train // 4 + 6, shape=(size, size))
    data = open_source(str(manifest), Preprocessing(size))
    parts = np.repeat(["train", "validation", "test"], [train, train // 4, 6])
    paths = [example.path for example in data.examples]
    write_csv(manifest, ["path", "label", "split"], zip(paths, data.labels, parts, strict=True))
    targets = np.unique(data.labels, return_inverse=True)[1]
    arrays = {part: data.read(np.flatnonzero(parts == part)) for part in set(parts.tolist())}
    labels = {f"{part}_labels": targets[parts == part] for part in arrays}
    np.savez(folder / "arrays.npz", allow_pickle=False, **arrays, **labels)


def list_files(listing: Path, source: Path, count: int) -> Path:
    """Writes the paths of `count` of a source's images, a line for each."""
    paths = itertools.islice(itertools.cycle(expand_paths([source])), count)
    listing.write_text("\n".join(paths))
    return listing


def _compressed(values: np.ndarray, syntax: uid.UID) -> bytes:
    if syntax == uid.JPEGLSLossless:
        return bytes(imagecodecs.jpegls_encode(values))
    if syntax == uid.JPEG2000Lossless:
        stream = imagecodecs.jpeg2k_encode(values, codecformat="J2K", bitspersample=_DICOM_BITS)
        return bytes(stream)
    bits = 8 if syntax == uid.JPEGBaseline8Bit else _DICOM_BITS
    lossless = syntax == uid.JPEGLosslessSV1
    return bytes(imagecodecs.jpeg8_encode(values, lossless=lossless, bitspersample=bits))


def write_dicom_files(listing: Path, syntax: uid.UID) -> Path:
    """Lists one full-size phantom several times, with a window as a detector writes it."""
    small = Image.fromarray(make_phantom("focal", 0, 0).image.astype(np.float32))
    large = np.asarray(small.resize((_DICOM_SIDE, _DICOM_SIDE), Image.Resampling.BICUBIC))
    noisy = 16 * large + np.random.default_rng(0).normal(0, _NOISE, large.shape)
    values, bits = noisy.clip(0, 2**_DICOM_BITS - 1).astype(np.uint16), _DICOM_BITS
    if syntax == uid.JPEGBaseline8Bit:
        values, bits = (values >> 4).astype(np.uint8), 8
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = uid.DigitalXRayImageStorageForPresentation
    dataset.set_pixel_data(values, "MONOCHROME2", bits)
    dataset.WindowCenter, dataset.WindowWidth = 2 ** (bits - 1), 2**bits
    if syntax == uid.RLELossless:
        dataset.compress(syntax)
    elif syntax.is_compressed:
        dataset.PixelData = pydicom.encaps.encapsulate([_compressed(values, syntax)])
        dataset["PixelData"].VR, dataset["PixelData"].is_undefined_length = "OB", True
    dataset.file_meta.TransferSyntaxUID = syntax
    path = listing.with_suffix(".dcm")
    dataset.save_as(path, enforce_file_format=True)
    listing.write_text("\n".join([str(path)] * _DICOM_FILES))
    return listing
