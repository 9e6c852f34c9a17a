"""A table in memory as a manifest on disk, which every workflow reads like any other source.

Its folder is named after its content, so the same data is always the same source.
"""

import contextlib
import dataclasses
import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from PIL import Image

from cxr_jax.data.decode import grey_pixels
from cxr_jax.data.examples import MASK_COLUMNS
from cxr_jax.data.frames import FRAME, ImageTable, columns_of, is_empty, is_picture, located
from cxr_jax.data.sources.cached import whole_folder
from cxr_jax.data.sources.tables import column_key
from cxr_jax.data.store import picture_hash
from cxr_jax.errors import BadImage, UserError, bullet_list
from cxr_jax.files import cache_folder, remove, write_csv
from cxr_jax.outputs import is_unused
from cxr_jax.parallel import map_images
from cxr_jax.settings import SourceOptions
from cxr_jax.tasks.finding_labels import write_findings

_FILE = "table.csv"
_IN_A_RUN = ".data"
_IMAGES = "images"
_FIRST_ROW = 2  # its number in messages, after the header


def _is_list(cell: Any) -> bool:
    is_collection = isinstance(cell, list | tuple | set | frozenset) or np.ndim(cell) == 1
    return is_collection and all(isinstance(item, str) for item in cell)


def _text(cell: Any) -> str:
    """A cell as a manifest has it. What no manifest could hold, such as an embedding, is empty."""
    if is_empty(cell) or is_picture(cell):
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))  # pandas turns a column of ids into floats if one is missing
    if pd.api.types.is_list_like(cell):
        return write_findings(cell) if _is_list(cell) else ""
    return str(cell)


def holds_lists(column: pd.Series) -> bool:
    return any(pd.api.types.is_list_like(cell) and _is_list(cell) for cell in column)


def _pixels(name: str, picture: Any) -> np.ndarray:
    """What the file of this name holds: the very pixels that a model would read of the picture."""
    if name.startswith(_IMAGES):
        return grey_pixels(picture)
    mask = np.asarray(picture)
    if mask.ndim != 2:
        raise BadImage(f"A mask must be (H, W), not {mask.shape}.")
    return (mask > 0) * np.uint8(255)


def _identity(pixels: np.ndarray) -> str:
    return f"{picture_hash(pixels)} {pixels.shape}"


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


@dataclasses.dataclass(frozen=True)
class Manifest:
    table: ImageTable
    path_column: str
    columns: dict[str, list[str]]  # by title
    pictures: dict[str, Any]  # those in memory, by their file's path in the folder
    identities: dict[str, str]  # of those pictures
    name: str  # a hash of all that

    @classmethod
    def of(cls, table: ImageTable, options: SourceOptions, *, skip_bad: bool) -> Self:
        pictures: dict[str, Any] = {}
        row_of: dict[str, int] = {}

        def files(cells: list[Any], folder: str) -> list[str]:
            names = [_text(cell) for cell in cells]
            for row, cell in enumerate(cells):
                if is_picture(cell):
                    names[row] = name = f"{folder}/{row}.png"
                    pictures[name], row_of[name] = cell, row
            return names

        path_column = table.column or "image"
        columns = {path_column: files(table.images, _IMAGES)}
        for key, column in columns_of(table.frame).items():
            if key in MASK_COLUMNS:
                columns[key] = files(located(column.tolist(), options, masks=True), key)
            elif key != path_column:
                columns[str(column.name)] = [_text(cell) for cell in column.tolist()]

        def identity(name: str) -> str:
            return _identity(_pixels(name, pictures[name]))

        found = dict(zip(pictures, map_images(identity, pictures), strict=True))
        bad = {name: error for name, error in found.items() if isinstance(error, BadImage)}
        if bad and not skip_bad:
            lines = (f"In {table.where(row_of[name])}: {error}" for name, error in bad.items())
            raise BadImage(f"{len(bad)} images cannot be used:{bullet_list(lines)}")
        sound = {name: own for name, own in found.items() if isinstance(own, str)}
        digest = hashlib.sha256(json.dumps([columns, sound]).encode()).hexdigest()[:16]
        pictures = {name: pictures[name] for name in sound}
        return cls(table, path_column, columns, pictures, sound, digest)

    @property
    def keys(self) -> dict[str, str]:
        """The config keys that say where its images are."""
        return {"data.root": "", "data.columns.path": column_key(self.path_column)}

    def paths(self, source: str) -> list[str]:
        """Each row's file, as a workflow that read the manifest `source` names it."""
        folder = Path(source).parent
        return [str(folder / cell) for cell in self.columns[self.path_column]]

    def _write(self, folder: Path) -> None:
        def save(name: str) -> None:
            pixels = _pixels(name, self.pictures[name])
            if _identity(pixels) != self.identities[name]:
                raise UserError("An image has changed since it was loaded. Call load_data again.")
            (folder / name).parent.mkdir(exist_ok=True)
            Image.fromarray(pixels).save(folder / name, compress_level=1)

        write_csv(folder / _FILE, list(self.columns), zip(*self.columns.values(), strict=True))
        for error in filter(None, map_images(save, self.pictures)):
            raise error

    def in_cache(self) -> str:
        """The manifest's path in the cache, where it is written again if it was deleted."""
        return str(whole_folder(cache_folder("tables") / self.name, self._write) / _FILE)

    @contextlib.contextmanager
    def kept_in(self, workdir: Path) -> Iterator[str]:
        """The path of a copy inside a run, which can so resume and reopen without the cache."""
        cached = Path(self.in_cache()).parent
        folder = workdir / _IN_A_RUN / self.name
        is_new, is_new_workdir = not folder.exists(), not workdir.exists()
        had_begun = not is_unused(workdir)

        def copy(scratch: Path) -> None:
            ignored = shutil.ignore_patterns(".*")
            shutil.copytree(cached, scratch, ignore=ignored, copy_function=_link_or_copy)

        workdir.mkdir(parents=True, exist_ok=True)
        folder.parent.mkdir(mode=0o700, exist_ok=True)
        try:
            yield str(whole_folder(folder, copy) / _FILE)
        except UserError:
            if is_new and is_unused(workdir):
                remove(workdir if is_new_workdir else folder)
            elif is_new and had_begun:  # the run there is of other data, or of another config
                remove(folder)
            raise

    def own_words(self, source: str, message: str) -> str:
        """A message that names the user's table and its index, and not a file that they never saw."""

        def place(found: re.Match[str]) -> str:
            if not found[1]:
                return FRAME
            return f"{FRAME}, {self.table.where(int(found[1]) - _FIRST_ROW)}"

        return re.sub(rf"{re.escape(source)}(?: row (\d+))?", place, message)
