"""One radiograph in the many forms that people save it in."""

import io
import struct
import zlib

import numpy as np
import pydicom
from pydicom.uid import ExplicitVRLittleEndian

from cxr_jax.data.sources.phantom import make_phantom

PICTURE = make_phantom("focal", 0, 0, shape=(60, 52)).image
PICTURE[0, :2] = 0, 255


def scaled(bits):
    return np.rint(PICTURE / 255 * (2**bits - 1)).astype(np.uint16)


def dicom(values, bits=12, photometric="MONOCHROME2", **tags):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.DigitalXRayImageStorageForPresentation
    dataset.set_pixel_data(values, photometric, bits)
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.update(tags)
    return dataset


def save(dataset, path):
    dataset.save_as(path, enforce_file_format=True)
    return path


def encapsulated(dataset, stream, syntax):
    dataset.PixelData = pydicom.encaps.encapsulate([stream])
    dataset["PixelData"].VR, dataset["PixelData"].is_undefined_length = "OB", True
    dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def lossless_jpeg(values, bits):
    """ITU T.81 process 14 with the first predictor, and a five-bit code for every category."""
    wide = values.astype(int)
    predicted = np.roll(wide, 1, 1)
    predicted[:, 0] = [2 ** (bits - 1), *wide[:-1, 0]]
    code = ""
    for difference in (wide - predicted).ravel().tolist():
        size = abs(difference).bit_length()
        code += f"{size:05b}" + (
            f"{difference + (2**size - 1) * (difference < 0):0{size}b}" if size else ""
        )
    code += "1" * (-len(code) % 8)

    def segment(marker, body):
        return bytes([0xFF, marker]) + struct.pack(">H", len(body) + 2) + body

    return (
        b"\xff\xd8"
        + segment(0xC3, struct.pack(">BHH4B", bits, *values.shape, 1, 1, 0x11, 0))
        + segment(0xC4, bytes([0, 0, 0, 0, 0, 17, *[0] * 11, *range(17)]))
        + segment(0xDA, bytes([1, 1, 0, 1, 0, 0]))
        + int(code, 2).to_bytes(len(code) // 8, "big").replace(b"\xff", b"\xff\0")
        + b"\xff\xd9"
    )


def wide_png(channels, size=None):
    """16-bit colour, which Pillow cannot write. `size` overstates the header's."""

    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    height, width, count = channels.shape
    header = struct.pack(
        ">II5B", *(size or (width, height)), 16, {2: 4, 3: 2, 4: 6}[count], 0, 0, 0
    )
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in channels)
    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", header)
        + chunk(b"IDAT", zlib.compress(rows))
        + chunk(b"IEND", b"")
    )


def encoded(image, kind, **options):
    """The bytes of a file that Pillow writes."""
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


def item(**tags):
    """An item for a DICOM sequence."""
    dataset = pydicom.Dataset()
    dataset.update(tags)
    return dataset


def lookup_table(entries, first=0, bits=12, packed=None):
    """An item of a LUT sequence. `packed` is the type of its entries, if they are raw bytes."""
    table = pydicom.Dataset()
    table.add_new("LUTDescriptor", "SS" if first < 0 else "US", [len(entries) % 2**16, first, bits])
    entries = np.rint(entries).astype(packed or int)
    if packed:
        table.add_new("LUTData", "OW", entries.tobytes())
    else:
        table.add_new("LUTData", "US", entries.tolist())
    return table
