"""A pydicom plugin that decodes RLE, JPEG, JPEG-LS and JPEG 2000 frames with imagecodecs.

Where only a LiteRT export is installed, Pillow stands in for it as far as it can.
"""

import functools
import io
import itertools

import numpy as np
from PIL import Image
from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner
from pydicom.pixels.utils import get_j2k_parameters

from cxr_jax.data.decode import jpeg
from cxr_jax.errors import BadImage

try:
    import imagecodecs
except ModuleNotFoundError:
    imagecodecs = None  # type: ignore[assignment]

PLUGIN = "cxr-jax"
SYNTAXES = (
    *([uid.RLELossless] if imagecodecs else []),  # pydicom has its own, slower decoder
    uid.JPEGBaseline8Bit,
    uid.JPEGExtended12Bit,
    uid.JPEGLossless,
    uid.JPEGLosslessSV1,
    *uid.JPEGLSTransferSyntaxes,
    uid.JPEG2000Lossless,
    uid.JPEG2000,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
    uid.HTJ2K,
)
_RLE_HEADER_NUMBERS = 16
_PILLOW_SYNTAXES = (uid.JPEGBaseline8Bit, uid.JPEG2000Lossless, uid.JPEG2000)


def is_available(syntax: str) -> bool:
    """Whether this plugin decodes the transfer syntax. pydicom calls it by name."""
    return syntax in SYNTAXES


def check_installed(syntax: str, samples: int, bits: int) -> None:
    """Refuses a frame that only imagecodecs can decode, if that is missing."""
    suits_pillow = syntax in _PILLOW_SYNTAXES and samples == 1 and bits <= 16
    if imagecodecs is None and syntax in SYNTAXES and not suits_pillow:
        raise BadImage("is a compressed DICOM file; to read it, run: pip install imagecodecs")


def _with_pillow(frame: bytes) -> np.ndarray:
    return np.asarray(Image.open(io.BytesIO(frame), formats=("JPEG", "JPEG2000")))


def _decode_jpeg2000(frame: bytes) -> np.ndarray:
    if imagecodecs is not None:
        return imagecodecs.jpeg2k_decode(frame)
    # Pillow moves the values to the top of 8 or 16 bits, and lifts signed ones above zero.
    lifted = _with_pillow(frame)
    stream = get_j2k_parameters(frame)
    bits = int(stream["precision"])  # type: ignore[call-overload]
    values = lifted >> (8 * lifted.itemsize - bits)
    if stream["is_signed"]:
        return (values - 2 ** (bits - 1)).view(f"i{values.itemsize}")
    return values


def _decode_jpeg(frame: bytes, samples: int) -> np.ndarray:
    if imagecodecs is None:
        return _with_pillow(frame)
    if samples == 1:
        return imagecodecs.jpeg8_decode(frame)
    # Naming one colour space twice stops any conversion. pydicom makes the one in the header.
    return imagecodecs.jpeg8_decode(frame, colorspace="RGB", outcolorspace="RGB")


def _decode_rle(frame: bytes, runner: DecodeRunner) -> np.ndarray:
    """PS3.5 annex G: a PackBits segment for each byte of each sample, the highest byte first.

    `imagecodecs.dicomrle_decode` keeps a segment's padding, which shifts the colours after it.
    """
    count, *starts = np.frombuffer(frame, "<u4", _RLE_HEADER_NUMBERS).tolist()
    sample_bytes = runner.bits_allocated // 8
    pixels = runner.rows * runner.columns
    if count != runner.samples_per_pixel * sample_bytes:
        raise ValueError("the wrong number of segments")
    planes = np.empty((pixels, count), np.uint8)
    for number, (start, end) in enumerate(itertools.pairwise([*starts[:count], len(frame)])):
        segment = imagecodecs.packbits_decode(frame[start:end])
        planes[:, number] = np.frombuffer(segment, np.uint8, pixels)  # a short one is an error
    return planes.view(f">u{sample_bytes}").astype(f"<u{sample_bytes}")


def _without_padding(frame: bytes) -> bytes:
    """A JPEG-LS or JPEG 2000 stream up to its closing marker.

    Both decoders refuse a stream that is too short, but may take padding for the data it lacks.
    """
    end = frame.rfind(jpeg.END_OF_IMAGE)
    if end < 0:
        raise BadImage(jpeg.CUT_SHORT)
    return frame[: end + len(jpeg.END_OF_IMAGE)]


def decode_frame(frame: bytes, runner: DecodeRunner) -> bytes:
    """The stored values of one frame. pydicom restores their sign."""
    if runner.transfer_syntax == uid.RLELossless:
        values = _decode_rle(frame, runner)
    elif runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        values = imagecodecs.jpegls_decode(_without_padding(frame))
    elif runner.transfer_syntax in uid.JPEG2000TransferSyntaxes:
        values = _decode_jpeg2000(_without_padding(frame))
        if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):
            runner.set_option("photometric_interpretation", "RGB")
    else:
        decode = functools.partial(_decode_jpeg, samples=runner.samples_per_pixel)
        values = decode(frame)
        jpeg.check_whole(frame, values, decode)
    runner.set_option("planar_configuration", 0)
    runner.set_option("bits_allocated", 8 * values.itemsize)
    return values.tobytes()


for _syntax in SYNTAXES:
    get_decoder(_syntax).add_plugin(PLUGIN, (__name__, "decode_frame"))
