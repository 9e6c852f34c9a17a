"""Telling a whole JPEG stream from one that was cut short.

libjpeg only warns when its data runs out, and neither Pillow nor imagecodecs passes the warning
on. So the decoder is asked another way: a whole stream gives the same pixels whatever follows its
data, while a cut one goes on to decode what follows.
"""

import dataclasses
import re
from collections.abc import Callable

import numpy as np

from cxr_jax.errors import BadImage

END_OF_IMAGE = b"\xff\xd9"
CUT_SHORT = "is truncated: its compressed data ends before the image does"

# Markers of ITU T.81, table B.1.
_START_OF_SCAN = 0xDA
_PROGRESSIVE = 0xC2
_HUFFMAN_FRAMES = (0xC0, 0xC1, _PROGRESSIVE, 0xC3)
_RESTARTS = range(0xD0, 0xD8)

# Arbitrary data, with every restart marker in case the decoder is waiting for one.
_NOISE = bytes(37 * index % 251 for index in range(1, 252))
_OTHER_ENDING = b"".join(_NOISE + bytes([0xFF, marker]) for marker in _RESTARTS) + END_OF_IMAGE


@dataclasses.dataclass(frozen=True, slots=True)
class _Frame:
    marker: int
    bits: int
    components: int
    first_component: bytes  # its id
    first_scan: int  # its offset in the stream


def check_whole(stream: bytes, pixels: np.ndarray, decode: Callable[[bytes], np.ndarray]) -> None:
    """Refuses a stream whose data ends early. `pixels` is what `decode` made of it."""
    frame = _read_frame(stream)
    if frame is None:  # Arithmetic coding may leave out its last bytes by design.
        return
    if frame.marker == _PROGRESSIVE and not _has_finest_scan(stream, frame):
        raise BadImage(CUT_SHORT)
    if stream.rfind(END_OF_IMAGE) < frame.first_scan:
        data = stream.rstrip(b"\0")  # An interrupted copy is often filled up with zeros.
    elif _may_be_filled_in(frame, pixels):
        data = stream[: stream.index(END_OF_IMAGE, frame.first_scan)]
    else:
        return
    if not np.array_equal(pixels, decode(data.rstrip(b"\xff") + _OTHER_ENDING)):
        raise BadImage(CUT_SHORT)


def _has_finest_scan(stream: bytes, frame: _Frame) -> bool:
    """Whether a progressive stream reaches the scan that completes its brightness.

    A cut between scans, or in a colour scan, is known only by the scans that it takes away.
    """
    scan_of_brightness = b"\xff\xda\x00\x08\x01" + frame.first_component
    scan_header = re.compile(re.escape(scan_of_brightness) + b"..(.)(.)", re.DOTALL)
    for last_coefficient, bit_positions in scan_header.findall(stream, frame.first_scan):
        lowest_bit = ord(bit_positions) & 0x0F
        if ord(last_coefficient) == 63 and lowest_bit == 0:
            return True
    return False


def _may_be_filled_in(frame: _Frame, pixels: np.ndarray) -> bool:
    """Whether a second decoding is needed. libjpeg fills what is missing with middle grey.

    That does not show under the earlier scans of a progressive stream, or once CMYK is grey.
    """
    if frame.marker == _PROGRESSIVE or frame.components == 4:
        return True
    middle_grey = 2 ** (frame.bits - 1)
    return middle_grey in np.ravel(pixels[-1, -1]).tolist()


def _read_frame(stream: bytes) -> _Frame | None:
    """The header of a Huffman-coded frame. Segments are skipped whole, as one may hold a preview."""
    header = b""
    position = 2
    while True:
        position = stream.index(b"\xff", position)
        marker = stream[position + 1]
        if marker in (0, 0xFF):  # fill between segments
            position += 1
            continue
        if marker == _START_OF_SCAN:
            break
        if marker in _HUFFMAN_FRAMES:
            header = stream[position : position + 11]
        position += 2 + int.from_bytes(stream[position + 2 : position + 4])
    if not header:
        return None
    return _Frame(
        marker=header[1],
        bits=header[4],
        components=header[9],
        first_component=header[10:],
        first_scan=position,
    )
