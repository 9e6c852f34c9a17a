"""One-way fingerprints of pictures, by which a shared model knows those that it has seen.

Each picture leaves a hash of its pixels, and a sketch of 512 bits that survives resizing and
recompression. Neither can be turned back into a picture, and both are kept sorted, so they tell
nothing of labels, patients or order.
"""

import base64
import dataclasses
import functools
import hashlib
from collections.abc import Sequence
from typing import Self

import numpy as np

from cxr_jax.data.duplicates.detail import blur, even_contrast
from cxr_jax.files import Json

# Exports store what these constants give, so changing one needs a new format.
_WORD = np.dtype("<u8")
_SKETCH_WORDS = 8
_MARGIN = 4  # pixels at each side, where padding and text lie
_GRAIN_SIGMA, _GRAIN_REACH, _GRAIN_FLOOR = 0.7, 2.0, 0.5

_MOST_DIFFERING_BITS = 72  # distinct films differ in over 150, and lookalike phantoms in about 80
_MOST_IN_FIRST_WORD = 20  # only spares most pairs the other words
_BATCH = 1024


def _hashes(pictures: Sequence[str]) -> np.ndarray:
    """Hashed once more, so that they match nothing in a run's files or in the cache."""
    digests = (hashlib.sha256(f"seen {picture}".encode()).digest() for picture in pictures)
    return np.frombuffer(b"".join(digest[: _WORD.itemsize] for digest in digests), _WORD)


@functools.cache
def _directions(pixels: int) -> np.ndarray:
    """Random signs (pixels, bits). A hash draws them, as NumPy's generators may change."""
    stream = hashlib.shake_128(b"cxr-jax sketch").digest(pixels * _SKETCH_WORDS * _WORD.itemsize)
    bits = np.unpackbits(np.frombuffer(stream, np.uint8)).reshape(pixels, -1)
    return 2 * bits.astype(np.float32) - 1


def _sketches(thumbnails: np.ndarray) -> np.ndarray:
    """The signs of random projections of each picture's finest detail, as (n, words)."""
    sketches = np.empty((len(thumbnails), _SKETCH_WORDS), _WORD)
    for start in range(0, len(thumbnails), _BATCH):
        images = thumbnails[start : start + _BATCH].astype(np.float32)
        band = images - blur(images, _GRAIN_SIGMA)
        grain = even_contrast(band - blur(band, _GRAIN_SIGMA), _GRAIN_REACH, _GRAIN_FLOOR)
        inner = grain[:, _MARGIN:-_MARGIN, _MARGIN:-_MARGIN].reshape(len(images), -1)
        signs = inner @ _directions(inner.shape[1]) > 0
        sketches[start : start + _BATCH] = np.packbits(signs, axis=1).view(_WORD)
    return sketches


def _encode(words: np.ndarray) -> str:
    return base64.b64encode(words.tobytes()).decode()


def _decode(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), _WORD)


@dataclasses.dataclass(frozen=True, eq=False)
class Fingerprints:
    hashes: np.ndarray  # (pictures,)
    sketches: np.ndarray  # (at most as many, words)
    complete: bool = True  # false if the model also saw pictures that left no fingerprint

    @classmethod
    def of(cls, pictures: Sequence[str], thumbnails: np.ndarray) -> Self:
        """From a set's picture hashes and thumbnails."""
        return cls(np.unique(_hashes(pictures)), np.unique(_sketches(thumbnails), axis=0))

    @classmethod
    def none(cls, *, complete: bool = True) -> Self:
        return cls(np.empty(0, _WORD), np.empty((0, _SKETCH_WORDS), _WORD), complete)

    def __len__(self) -> int:
        return len(self.hashes)

    def __or__(self, other: Self) -> Self:
        hashes = np.union1d(self.hashes, other.hashes)
        sketches = np.unique(np.concatenate([self.sketches, other.sketches]), axis=0)
        return type(self)(hashes, sketches, self.complete and other.complete)

    def match(self, pictures: Sequence[str], thumbnails: np.ndarray) -> np.ndarray:
        """Whether each picture is one of these, or a resized or recompressed copy of one."""
        matches = np.isin(_hashes(pictures), self.hashes)
        if not len(self):
            return matches
        first_words = np.ascontiguousarray(self.sketches[:, 0])
        for row, sketch in enumerate(_sketches(thumbnails)):
            close = np.bitwise_count(first_words ^ sketch[0]) <= _MOST_IN_FIRST_WORD
            differing = np.bitwise_count(self.sketches[close] ^ sketch).sum(1)
            matches[row] |= (differing <= _MOST_DIFFERING_BITS).any()
        return matches

    def to_json(self) -> Json:
        return {
            "hashes": _encode(self.hashes),
            "sketches": _encode(self.sketches),
            "complete": self.complete,
        }

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        sketches = _decode(stored["sketches"]).reshape(-1, _SKETCH_WORDS)
        return cls(_decode(stored["hashes"]), sketches, stored["complete"])
