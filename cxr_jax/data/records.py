"""What one decoding of a file yields, and the index that both kinds of store keep of it."""

import dataclasses
import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from cxr_jax.data.decode.images import decode, in_parallel, resize, to_bytes
from cxr_jax.data.decode.levels import BadImage

DECODER_VERSION = 2  # raise it when the same file would give other pixels
THUMBNAIL_SIZE = 48


@dataclasses.dataclass(frozen=True, slots=True)
class Facts:
    picture: str  # a hash of the decoded pixels: the same however the picture is stored
    width: int
    height: int
    format: str
    file_bytes: int
    patient: str
    view: str


class Record(NamedTuple):
    image: np.ndarray
    thumbnail: np.ndarray  # from the full picture, so that splits do not depend on the image size
    facts: Facts


def _record(path: str, size: int) -> Record:
    decoded = decode(path)
    pixels = np.ascontiguousarray(to_bytes(decoded.pixels))
    picture = hashlib.sha256(pixels.data).hexdigest()[:20]
    height, width = pixels.shape
    facts = Facts(
        picture,
        width,
        height,
        decoded.format,
        Path(path).stat().st_size,
        decoded.patient,
        decoded.view,
    )
    return Record(resize(pixels, size), resize(pixels, THUMBNAIL_SIZE), facts)


def decode_records(paths: Sequence[str], size: int) -> Iterator[Record | BadImage]:
    records = in_parallel(lambda path: _record(path, size), paths)
    return iter(tqdm(records, "Decoding", len(paths), leave=False, unit="image", disable=None))
