"""A set's features in a nameless file, so that any number of images takes no memory."""

import tempfile
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from cxr_jax.files import cache_folder


class FeatureTable:
    """Reads like an array (images, ...) that is indexed by rows. One thread uses it at a time."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.shape, self.dtype = shape, dtype
        self._row_bytes = dtype.itemsize * int(np.prod(shape[1:]))
        self._file = tempfile.TemporaryFile(dir=cache_folder("scratch"))  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def put(self, row: int, content: bytes) -> None:
        self._file.seek(row * self._row_bytes)
        self._file.write(content)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> np.ndarray:
        rows = np.asarray(rows)
        features = np.empty((rows.size, *self.shape[1:]), self.dtype)
        for slot, row in zip(features, rows.ravel().tolist(), strict=True):
            self._file.seek(row * self._row_bytes)
            self._file.readinto(slot.reshape(-1).view(np.uint8))
        return features.reshape(*rows.shape, *self.shape[1:])

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[row] for row in range(len(self)))
