"""The one store of decoded pixels: each file is decoded once, and then served from the cache.

The cache holds each file's facts and thumbnail, its picture at full size, and that picture's view
under each preprocessing. Whatever has been dropped from it is made again when it is read.
"""

import dataclasses
import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from tqdm import tqdm

from cxr_jax import cache
from cxr_jax.data.decode import DECODER_VERSION, decode
from cxr_jax.data.examples import Header
from cxr_jax.errors import BadImage
from cxr_jax.files import Json, file_hash
from cxr_jax.parallel import map_images
from cxr_jax.preprocess.preprocessing import Preprocessing
from cxr_jax.preprocess.resizing import resize
from cxr_jax.preprocess.view import View

THUMBNAIL_SHAPE = (48, 48)
_RECORD_VERSION = 2  # raise it when a record gains a field
_VIEW_VERSION = 1  # raise it when the same picture and settings would give another entry
# Full-size pictures spare a second decoding at another size, but must not crowd out the rest.
_ORIGINALS_SHARE = 0.25


@dataclasses.dataclass(frozen=True, slots=True)
class Facts:
    """What decoding a file tells of it."""

    picture: str  # a hash of the decoded pixels: the same however the picture is stored
    width: int
    height: int
    format: str

    @property
    def identity(self) -> tuple[str, int]:
        """The part of a cache key that stands for this picture."""
        return self.picture, self.width


def _pack(text: Json, pixels: np.ndarray) -> bytes:
    return json.dumps(text).encode() + b"\n" + pixels.tobytes()


def _unpack(content: bytes, shape: tuple[int, ...]) -> tuple[Json, np.ndarray]:
    line, _, pixels = content.partition(b"\n")
    return json.loads(line), np.frombuffer(pixels, np.uint8).reshape(shape)


class Record(NamedTuple):
    facts: Facts
    header: Header
    thumbnail: np.ndarray  # from the full picture, so that splits do not depend on the image size

    def to_bytes(self) -> bytes:
        text: Json = {
            "facts": dataclasses.asdict(self.facts),
            "header": dataclasses.asdict(self.header),
        }
        return _pack(text, self.thumbnail)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        text, thumbnail = _unpack(content, THUMBNAIL_SHAPE)
        return cls(Facts(**text["facts"]), Header(**text["header"]), thumbnail)


def picture_hash(pixels: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(pixels).data).hexdigest()[:20]


def _state_key(path: str) -> str:
    """A key that changes whenever the file is touched."""
    state = Path(path).stat()
    return cache.make_key(path, state.st_size, state.st_mtime_ns, state.st_ctime_ns, state.st_ino)


def _content_hash(path: str, state_key: str) -> str:
    if known := cache.read("hashes", state_key):
        return known.decode()
    content = file_hash(path)
    cache.write("hashes", state_key, content.encode())
    return content


class PixelStore:
    """The views of files under one preprocessing."""

    def __init__(self, preprocessing: Preprocessing) -> None:
        self.preprocessing = preprocessing
        self._room_for_originals = _ORIGINALS_SHARE * cache.limit()

    def _view_key(self, facts: Facts) -> str:
        return cache.make_key(facts.identity, self.preprocessing.view_settings, _VIEW_VERSION)

    def _decode(self, path: str) -> tuple[Record, np.ndarray]:
        decoded = decode(path)
        pixels = decoded.pixels
        height, width = pixels.shape
        facts = Facts(picture_hash(pixels), width, height, decoded.format)
        self._room_for_originals -= pixels.size
        if self._room_for_originals >= 0:
            cache.write_array("originals", cache.make_key(facts.identity), pixels)
        return Record(facts, decoded.header, resize(pixels, THUMBNAIL_SHAPE)), pixels

    def _original(self, path: str, facts: Facts) -> np.ndarray:
        pixels = cache.read_array("originals", cache.make_key(facts.identity))
        if pixels is None:
            record, pixels = self._decode(path)
            if record.facts.identity != facts.identity:
                raise BadImage(f"{path}: changed while it was in use. Run the command again.")
        return pixels

    def _make_view(self, facts: Facts, original: np.ndarray) -> View:
        view = self.preprocessing.view(original)
        cache.write("views", self._view_key(facts), _pack(view.details, view.pixels))
        return view

    def view(self, path: str, facts: Facts) -> View:
        content = cache.read("views", self._view_key(facts))
        if content is None:
            return self._make_view(facts, self._original(path, facts))
        details, pixels = _unpack(content, (self.preprocessing.size,) * 2)
        return View.with_details(pixels, details)

    def _record(self, path: str, with_view: bool) -> Record:
        state_key = _state_key(path)
        key = cache.make_key(_content_hash(path, state_key), DECODER_VERSION, _RECORD_VERSION)
        if content := cache.read("records", key):
            record = Record.from_bytes(content)
            if with_view:
                self.view(path, record.facts)
            return record
        record, original = self._decode(path)
        if _state_key(path) == state_key:  # else the hash may be of another version of the file
            cache.write("records", key, record.to_bytes())
        if with_view and cache.read("views", self._view_key(record.facts)) is None:
            self._make_view(record.facts, original)
        return record

    def add(self, paths: Sequence[str], *, with_views: bool) -> Iterator[Record | BadImage]:
        """Each file's record or error. Without `with_views`, a view is made when it is first read."""

        def record(path: str) -> Record:
            try:
                return self._record(path, with_views)
            except OSError as error:
                raise BadImage(f"{path}: {(error.strerror or str(error)).lower()}") from error

        records = map_images(record, paths)
        yield from tqdm(records, "Reading", len(paths), leave=False, unit="image", disable=None)
        cache.trim()
