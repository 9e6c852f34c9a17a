"""A pydicom plugin that decodes JPEG, JPEG-LS and JPEG 2000 frames with imagecodecs."""

import functools

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner

from cxr_jax.data.decode import jpeg
from cxr_jax.errors import BadImage

PLUGIN = "cxr-jax"
SYNTAXES = (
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


def is_available(syntax: str) -> bool:
    """Whether this plugin decodes the transfer syntax. pydicom calls it by name."""
    return syntax in SYNTAXES


def _decode_jpeg(frame: bytes, samples: int) -> np.ndarray:
    if samples == 1:
        return imagecodecs.jpeg8_decode(frame)
    # Naming one colour space twice stops any conversion. pydicom makes the one in the header.
    return imagecodecs.jpeg8_decode(frame, colorspace="RGB", outcolorspace="RGB")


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
    if runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        values = imagecodecs.jpegls_decode(_without_padding(frame))
    elif runner.transfer_syntax in uid.JPEG2000TransferSyntaxes:
        values = imagecodecs.jpeg2k_decode(_without_padding(frame))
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
