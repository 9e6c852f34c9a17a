"""Whatever a notebook holds its images in, as a DataFrame with an image for each row."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from cxr_jax.data.decode import ImageLike, as_image_list
from cxr_jax.data.examples import MASK_COLUMNS
from cxr_jax.data.sources import expand_paths
from cxr_jax.data.sources.columns import find_column, missing_column, read_manifest_table
from cxr_jax.data.sources.locating import locate
from cxr_jax.data.sources.manifest import base_folder, image_paths
from cxr_jax.data.sources.tables import Table, column_key
from cxr_jax.data.sources.walking import TABLE_SUFFIXES
from cxr_jax.errors import UserError
from cxr_jax.files import PathLike, absolute
from cxr_jax.settings import SourceOptions

FRAME = "The DataFrame"  # what messages call it


@dataclasses.dataclass(frozen=True)
class ImageTable:
    frame: pd.DataFrame  # the user's index and columns, which results keep
    images: list[ImageLike]  # one for each row; a path is absolute
    column: str = ""  # the `column_key` of the column that holds them, if one does

    def select(self, rows: Sequence[int]) -> "ImageTable":
        images = [self.images[row] for row in rows]
        return ImageTable(self.frame.iloc[list(rows)], images, self.column)

    def where(self, row: int) -> str:
        """A row's place, for a message."""
        (label,) = self.frame.index[row : row + 1].tolist()
        return f"the row with index {label!r}"


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def is_picture(value: object) -> bool:
    """Whether a cell holds pixels, in Pillow or in an array of any library."""
    return isinstance(value, Image.Image) or getattr(value, "ndim", 0) >= 2


def is_empty(value: Any) -> bool:
    return pd.api.types.is_scalar(value) and (pd.isna(value) or value == "")


def columns_of(frame: pd.DataFrame) -> dict[str, pd.Series]:
    """Each column by its `column_key`. A named index counts, as it often holds the patient."""
    columns = {}
    for name, column in frame.items():
        key = column_key(str(name))
        if key in columns:
            raise UserError(f"{FRAME} has two columns named {key!r}. Rename one.")
        columns[key] = column
    for level, name in enumerate(frame.index.names):
        if name is not None:
            columns.setdefault(
                column_key(str(name)), frame.index.get_level_values(level).to_series()
            )
    return columns


def find_role(frame: pd.DataFrame, role: str, given: str) -> str:
    """The `column_key` of the column that a manifest with this header would have in a role."""
    header = Table(Path(FRAME), {key: [] for key in columns_of(frame)}, [], {})
    name = find_column(header, role, given)
    if role == "path" and not name:
        raise missing_column(header, role, role)
    return name


def _image_column(frame: pd.DataFrame, given: str) -> str:
    """Pixels come before file names, which beside them are only a note of their origin."""
    columns = columns_of(frame).items()
    with_pixels = [key for key, column in columns if any(map(is_picture, column.head(1)))]
    with_pixels = [key for key in with_pixels if key not in MASK_COLUMNS]
    if given == "path" and len(with_pixels) == 1:
        return with_pixels[0]
    return find_role(frame, "path", given)


def located(cells: Sequence[Any], options: SourceOptions, *, masks: bool = False) -> list[Any]:
    """Each path made absolute, from `data.root` or else the current folder. Pixels stay."""
    paths = [str(cell) for cell in cells if is_path(cell) and cell != ""]
    if options.root:
        files, _ = locate(paths, [base_folder(Path(), options)], masks=masks)
    else:
        files = [str(absolute(path)) for path in paths]
    file_of = dict(zip(paths, files, strict=True))
    return [file_of.get(str(cell), "") if is_path(cell) else cell for cell in cells]


def _checked(table: ImageTable) -> ImageTable:
    for row, image in enumerate(table.images):
        if is_empty(image) or not (is_path(image) or is_picture(image)):
            found = "no image" if is_empty(image) else f"a {type(image).__name__} as its image"
            raise UserError(
                f"There is {found} in {table.where(row)}. Give a path, a Pillow image or an array."
            )
    return table


def _of_frame(frame: pd.DataFrame, options: SourceOptions) -> ImageTable:
    column = _image_column(frame, options.columns.path)
    cells = columns_of(frame)[column].tolist()
    cells = [str(cell) if isinstance(cell, int) else cell for cell in cells]  # a number is an id
    return _checked(ImageTable(frame.copy(), located(cells, options), column))


def _of_path(path: PathLike, options: SourceOptions) -> ImageTable:
    """A manifest with its own columns as text, or the images that a file or a folder stands for."""
    if absolute(path).suffix.lower() in TABLE_SUFFIXES and absolute(path).is_file():
        table = read_manifest_table(absolute(path), options.columns)
        column, files, _ = image_paths(table, options)
        frame = pd.DataFrame({table.titles[key]: cells for key, cells in table.columns.items()})
        return ImageTable(frame, list(files), column)
    files = expand_paths([path], options)
    return ImageTable(pd.DataFrame({"path": files}), list(files), "path")


def _of_images(images: Any, options: SourceOptions) -> ImageTable:
    try:
        listed = as_image_list(images)
    except TypeError:
        raise UserError(
            f"Give a DataFrame, paths, Pillow images or arrays, not a {type(images).__name__}."
        ) from None
    frame = pd.DataFrame(index=range(len(listed)))
    if not all(map(is_path, listed)):
        return _checked(ImageTable(frame, located(listed, options)))
    frame["path"] = list(map(str, listed))
    return _checked(ImageTable(frame, located(listed, options), "path"))


def image_table(data: Any, options: SourceOptions) -> ImageTable:
    """The rows of a DataFrame, a Series, a manifest or a folder, or one for each image of a list."""
    if isinstance(loaded := getattr(data, "image_table", None), ImageTable):
        return loaded
    if isinstance(data, pd.DataFrame):
        return _of_frame(data, options)
    if isinstance(data, pd.Series):
        name = "image" if data.name is None else str(data.name)
        columns = dataclasses.replace(options.columns, path=name)
        return _of_frame(data.to_frame(name), dataclasses.replace(options, columns=columns))
    if is_path(data):
        return _of_path(data, options)
    return _of_images(data, options)


def with_columns(table: ImageTable, values: Any, name: str) -> ImageTable:
    """The table with one more column, or with a DataFrame's, given in the order of its rows."""
    frame = table.frame
    if isinstance(values, str) or not hasattr(values, "__len__") or len(values) != len(frame):
        raise UserError(f"Give one {name} for each of the {len(frame)} images, in their order.")
    if isinstance(values, pd.Series | pd.DataFrame):
        if frame.index.equals(pd.RangeIndex(len(frame))) and not table.column:
            frame = frame.set_axis(values.index)  # arrays have no index of their own
        elif not frame.index.equals(values.index):
            raise UserError(
                f"The images and their {name}s have different indexes. Align them, or give the "
                f"{name}s as a list in the order of the images."
            )
    if isinstance(values, pd.DataFrame):
        added = {str(title): column.array for title, column in values.items()}
    elif getattr(values, "ndim", 1) > 1:
        raise UserError(
            f"The {name}s are an array of shape {np.shape(values)}. Give one value for each image, "
            "or a DataFrame whose columns are named after the findings."
        )
    else:
        added = {name: np.asarray(values).tolist() if hasattr(values, "ndim") else list(values)}
    return dataclasses.replace(table, frame=frame.assign(**added))
