"""A data set in one file: a zip of its views and thumbnails as PNG, and an index."""

import contextlib
import dataclasses
import io
import json
import zipfile
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

from cxr_jax.data.dataset import Dataset
from cxr_jax.data.examples import Example, LeftOut
from cxr_jax.data.store import THUMBNAIL_SHAPE, Facts
from cxr_jax.errors import UserError
from cxr_jax.files import replacing
from cxr_jax.parallel import ordered_map
from cxr_jax.preprocess.preprocessing import Preprocessing
from cxr_jax.preprocess.view import View
from cxr_jax.upgrades import FORMAT_VERSION, upgrade_prepared_index

_INDEX = "cxr-jax-index.json"
_MAX_ENTRY_BYTES = 1 << 29


def is_prepared_file(path: Path) -> bool:
    """Whether `path` is one by its content, or else by its name, as a damaged one would be."""
    if not path.is_file():
        return False
    with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return _INDEX in archive.namelist()
    return path.suffix == ".cxr"


def _png(pixels: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG")
    return buffer.getvalue()


def write_prepared_file(path: Path, data: Dataset) -> None:
    index = {
        "format_version": FORMAT_VERSION,
        "name": data.name,
        "origin": data.origin,
        "view": data.store.preprocessing.view_settings,
        "examples": [dataclasses.asdict(example) for example in data.examples],
        "facts": [dataclasses.asdict(facts) for facts in data.facts],
        "views": [view.details for view in data.placed_views()],
        "left_out": [dataclasses.asdict(item) for item in data.left_out],
        "reading": list(data.reading),
        "findings": list(data.findings),
        "picked_finding": data.picked_finding,
    }
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for row, view in enumerate(ordered_map(_png, data.views())):
            archive.writestr(f"images/{row}.png", view)
            archive.writestr(f"thumbnails/{row}.png", _png(data.thumbnails[row]))
        archive.writestr(_INDEX, json.dumps(index), zipfile.ZIP_DEFLATED)


class PreparedFile:
    """Every entry is checked against the zip's own checksum as it is read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._archive = zipfile.ZipFile(path)
            if max(member.file_size for member in self._archive.infolist()) > _MAX_ENTRY_BYTES:
                raise ValueError(f"an entry swells past the limit of {_MAX_ENTRY_BYTES >> 20} MiB")
            stored = json.loads(self._archive.read(_INDEX))
        except (zipfile.BadZipFile, zlib.error, KeyError, ValueError) as error:
            raise UserError(
                f"{path} is not a sound file from `cxr-jax prepare` ({error}). Prepare it again."
            ) from error
        self._index = upgrade_prepared_index(stored, path)
        self.preprocessing = Preprocessing(**self._index["view"])
        self.findings: tuple[str, ...] = tuple(self._index.get("findings", ()))
        self.picked_finding: str = self._index.get("picked_finding", "")
        self._facts = [Facts(**facts) for facts in self._index["facts"]]
        self._row_of = {facts.identity: row for row, facts in enumerate(self._facts)}

    def _read(self, name: str, shape: tuple[int, int]) -> np.ndarray:
        try:
            content = self._archive.read(name)
            image = Image.open(io.BytesIO(content), formats=["PNG"])
            if image.size != shape:
                raise ValueError("an image has the wrong size")
            return np.asarray(image)
        except (zipfile.BadZipFile, KeyError, Image.UnidentifiedImageError, ValueError) as error:
            raise UserError(f"{self.path} is damaged ({error}). Prepare it again.") from error

    def view(self, path: str, facts: Facts) -> View:
        row, size = self._row_of[facts.identity], self.preprocessing.size
        pixels = self._read(f"images/{row}.png", (size, size))
        return View.with_details(pixels, self._index["views"][row])

    def open(self) -> Dataset:
        thumbnails = np.empty((len(self._facts), *THUMBNAIL_SHAPE), np.uint8)
        for row in range(len(thumbnails)):
            thumbnails[row] = self._read(f"thumbnails/{row}.png", THUMBNAIL_SHAPE)
        return Dataset(
            name=self._index["name"],
            origin=self._index["origin"],
            examples=[Example(**example) for example in self._index["examples"]],
            facts=self._facts,
            thumbnails=thumbnails,
            store=self,
            left_out=[LeftOut(**item) for item in self._index["left_out"]],
            reading=["It is a prepared file.", *self._index["reading"]],
            findings=self.findings,
            picked_finding=self.picked_finding,
        )
