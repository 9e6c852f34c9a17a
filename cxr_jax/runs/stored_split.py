"""A run's split as it is stored: one checked table, and copies of it for people to read."""

import dataclasses
import io
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np

from cxr_jax.data.dataset import Dataset
from cxr_jax.data.examples import Example, LeftOut
from cxr_jax.data.splits import NO_FOLD, Split
from cxr_jax.errors import UserError
from cxr_jax.files import Json, read_json, sealed, write_csv, write_json
from cxr_jax.upgrades import FORMAT_VERSION, upgrade_images

TABLE = "images.json"
_THUMBNAILS = "thumbnails.npy"


@dataclasses.dataclass(frozen=True, slots=True)
class StoredImage:
    example: Example
    picture: str
    part: str
    number: int  # its place in the source
    fold: int = NO_FOLD


@dataclasses.dataclass(frozen=True)
class StoredSplit:
    images: list[StoredImage]
    left_out: list[LeftOut]

    @classmethod
    def of(cls, data: Dataset, split: Split) -> Self:
        places = zip(
            split.parts.tolist(), split.numbers.tolist(), split.folds.tolist(), strict=True
        )
        images = [
            StoredImage(dataclasses.replace(example, where=""), picture, *place)
            for example, picture, place in zip(data.examples, data.pictures, places, strict=True)
        ]
        return cls(images, list(data.left_out))

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        images = [
            StoredImage(**{**image, "example": Example(**image["example"])})
            for image in stored["images"]
        ]
        return cls(images, [LeftOut(**item) for item in stored["left_out"]])

    def to_json(self) -> Json:
        return dataclasses.asdict(self)

    def of_parts(self, *parts: str) -> list[StoredImage]:
        return [image for image in self.images if image.part in parts]


def write_left_out(path: Path, left_out: Sequence[LeftOut]) -> None:
    rows = ([item.path, item.label, item.patient, item.reason, item.detail] for item in left_out)
    write_csv(path, ["path", "label", "patient", "reason", "detail"], rows)


def write_split(folder: Path, split: StoredSplit, thumbnails: np.ndarray) -> None:
    """Nothing reads split.csv or left_out.csv back, so users may sort and save them freely."""
    buffer = io.BytesIO()
    np.save(buffer, thumbnails)
    (folder / _THUMBNAILS).write_bytes(buffer.getbuffer())
    checksum = zlib.crc32(buffer.getbuffer())
    table = {"format_version": FORMAT_VERSION, "thumbnails": checksum, **split.to_json()}
    write_json(folder / TABLE, sealed(table))
    rows = (
        [image.example.path, image.example.label, image.example.patient, image.part]
        for image in split.images
    )
    write_csv(folder / "split.csv", ["path", "label", "patient", "part"], rows)
    if split.left_out:
        write_left_out(folder / "left_out.csv", split.left_out)


def _read_table(folder: Path) -> Json:
    return upgrade_images(read_json(folder / TABLE), folder / TABLE)


def read_split(folder: Path) -> StoredSplit:
    return StoredSplit.from_json(_read_table(folder))


def read_thumbnails(folder: Path) -> np.ndarray:
    """One for each image of the stored split."""
    path = folder / _THUMBNAILS
    content = path.read_bytes()
    if _read_table(folder)["thumbnails"] not in (None, zlib.crc32(content)):
        raise UserError(f"{path} is damaged. Restore it from a copy.")
    return np.load(io.BytesIO(content))
