"""The prepared file: a zip of PNG images at one size and an index. It needs no TensorFlow."""

import dataclasses
import io
import json
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from cxr_jax.data.decode.images import in_parallel
from cxr_jax.data.decode.levels import BadImage
from cxr_jax.data.examples import Example
from cxr_jax.data.prepared import PreparedSet, keep_good, reason_for
from cxr_jax.data.records import THUMBNAIL_SIZE, Facts, decode_records
from cxr_jax.data.sources.listing import Listing
from cxr_jax.errors import UserError
from cxr_jax.files import replacing

FORMAT_VERSION = 1
_INDEX = "cxr-jax-index.json"
_MAX_ENTRY_BYTES = 1 << 30


def is_packed(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(4) == b"PK\x03\x04" and path.suffix not in (".xlsx", ".ods")


def _png(pixels: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG")
    return buffer.getvalue()


def write_packed(path: Path, name: str, listing: Listing, size: int, skip_bad: bool) -> None:
    outcomes: list[Facts | str] = []
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        row = 0
        for example, record in zip(
            listing.examples, decode_records([e.path for e in listing.examples], size), strict=True
        ):
            if isinstance(record, BadImage):
                outcomes.append(reason_for(record, example.path))
                continue
            outcomes.append(record.facts)
            archive.writestr(f"images/{row}.png", _png(record.image))
            archive.writestr(f"thumbnails/{row}.png", _png(record.thumbnail))
            row += 1
        examples, facts, skipped = keep_good(listing.examples, outcomes, skip_bad)
        index = {
            "format_version": FORMAT_VERSION,
            "name": name,
            "origin": listing.origin,
            "image_size": size,
            "examples": [dataclasses.asdict(e) for e in examples],
            "facts": [dataclasses.asdict(f) for f in facts],
            "skipped": skipped,
        }
        archive.writestr(_INDEX, json.dumps(index), zipfile.ZIP_DEFLATED)


class PackedFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._archive = zipfile.ZipFile(path)
            if max(member.file_size for member in self._archive.infolist()) > _MAX_ENTRY_BYTES:
                raise ValueError("an entry swells past the limit of 1 GiB")
            self._index = json.loads(self._archive.read(_INDEX))
        except (zipfile.BadZipFile, KeyError, ValueError) as error:
            raise UserError(
                f"{path} is not a sound file from `cxr-jax prepare` ({error}). "
                "Prepare it again; if it is an archive of images, unpack it."
            ) from error
        if self._index["format_version"] > FORMAT_VERSION:
            raise UserError(f"{path} comes from a newer cxr-jax. Upgrade to read it.")
        self.name: str = self._index["name"]
        self.image_size: int = self._index["image_size"]

    def _read(self, folder: str, rows: np.ndarray, size: int) -> np.ndarray:
        images = np.empty((rows.size, size, size), np.uint8)
        for slot, row in enumerate(rows.ravel()):
            try:
                image = Image.open(
                    io.BytesIO(self._archive.read(f"{folder}/{row}.png")), formats=["PNG"]
                )
                if image.size != (size, size):
                    raise ValueError("an image has the wrong size")
                images[slot] = np.asarray(image)
            except (zipfile.BadZipFile, KeyError, OSError, ValueError) as error:
                raise UserError(f"{self.path} is damaged ({error}). Prepare it again.") from error
        return images.reshape(*rows.shape, size, size)

    def stream(self, batches: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        return in_parallel(
            lambda rows: self._read("images", rows, self.image_size), batches, ahead=2
        )  # type: ignore[return-value]

    def open(self) -> PreparedSet:
        index = self._index
        examples = [Example(**e) for e in index["examples"]]
        thumbnails = self._read("thumbnails", np.arange(len(examples)), THUMBNAIL_SIZE)
        facts = [Facts(**f) for f in index["facts"]]
        return PreparedSet(
            self.name, index["origin"], examples, facts, thumbnails, index["skipped"], self
        )
