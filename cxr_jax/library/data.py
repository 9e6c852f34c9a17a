"""A labelled set that has been read and checked, for any call of the library or a loop of one's own."""

import dataclasses
import functools
import html
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cxr_jax.config import source_options
from cxr_jax.data.dataset import Dataset
from cxr_jax.data.frames import ImageTable
from cxr_jax.data.loading import announce, open_source
from cxr_jax.errors import UserError
from cxr_jax.library.inputs import Input, Keys, input_of, merged_keys
from cxr_jax.preprocess.preprocessing import Preprocessing
from cxr_jax.tasks import task_for

if TYPE_CHECKING:
    import tensorflow as tf


class Data:
    """What `cxr_jax.load_data` returns. Its rows are the images that can be used."""

    def __init__(self, given: Input) -> None:
        self._input = given
        self._source, self._dataset = self._open(None)
        self._task = task_for(self._dataset.labels, self._dataset.findings)
        announce(self._dataset)

    def _open(self, preprocessing: Preprocessing | None) -> tuple[str, Dataset]:
        options = source_options(self._input.keys)
        with self._input.source() as source:
            return source, open_source(
                source, preprocessing, options, skip_bad=self._input.skip_bad
            )

    def __len__(self) -> int:
        return len(self._dataset)

    @functools.cached_property
    def image_table(self) -> ImageTable:
        examples = self._dataset.examples
        if manifest := self._input.manifest:
            row_of: dict[str, int] = {}
            for row, path in enumerate(manifest.paths(self._source)):
                row_of.setdefault(path, row)
            return manifest.table.select([row_of[example.path] for example in examples])
        own = [{"path": e.path, "label": e.label, "patient": e.patient} for e in examples]
        frame = pd.DataFrame(own)
        if any(example.part for example in examples):
            frame["split"] = [example.part for example in examples]
        metadata = pd.DataFrame([example.metadata for example in examples])
        frame = frame.join(metadata.drop(columns=frame.columns, errors="ignore"))
        sites = [example.site for example in examples]
        if any(sites) and not any(column.tolist() == sites for _, column in frame.items()):
            frame["site"] = sites
        return ImageTable(frame, [example.path for example in examples], "path")

    @property
    def table(self) -> pd.DataFrame:
        """A row for each image. A DataFrame's rows keep their index and columns."""
        return self.image_table.frame.copy()

    @property
    def left_out(self) -> pd.DataFrame:
        """The files and rows that are not used, each with its reason."""
        rows = [(item.path, item.reason, item.detail) for item in self._dataset.left_out]
        frame = pd.DataFrame(rows, columns=["path", "reason", "detail"])
        if manifest := self._input.manifest:
            row_of = {path: row for row, path in enumerate(manifest.paths(self._source))}
            frame.index = manifest.table.frame.index[[row_of[path] for path in frame["path"]]]
            frame["detail"] = [manifest.own_words(self._source, text) for text in frame["detail"]]
        return frame

    @property
    def classes(self) -> list[str]:
        """The classes or findings, in the order of a model's outputs."""
        return list(self._task.classes)

    @property
    def targets(self) -> np.ndarray:
        """Each image's place in `classes`; for findings, a row of 1, 0, and -1 where uncertain."""
        return self._task.targets(self._dataset.labels)

    def _seen_by(
        self, model: str, image_size: int, focus: str | None, rows: Any
    ) -> tuple[Dataset, np.ndarray]:
        """The chosen rows under a model's preprocessing, and their places in `table`."""
        from cxr_jax.library.models import preprocessing_of  # it brings JAX

        _, dataset = self._open(preprocessing_of(model, image_size, focus))
        if dataset.fingerprint != self._dataset.fingerprint:
            raise UserError("The data has changed since it was loaded. Call load_data again.")
        places = np.arange(len(self))
        try:
            places = places if rows is None else places[np.asarray(rows)]
        except IndexError:
            raise UserError(
                f"`rows` takes positions in `table` or a mask of its {len(self)} rows."
            ) from None
        return dataset, places

    def arrays(
        self,
        model: str = "dinov2_small",
        *,
        image_size: int = 0,
        focus: str | None = None,
        rows: Any = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Float32 images (n, size, size, 3) as the model of this name takes them, and the targets.

        `rows` chooses among those of `table`, by position or with a mask.
        """
        dataset, places = self._seen_by(model, image_size, focus, rows)
        views = dataset.read(places).astype(np.float32)
        return dataset.store.preprocessing.model_input(views), self.targets[places]

    def tf_dataset(
        self,
        model: str = "dinov2_small",
        *,
        image_size: int = 0,
        focus: str | None = None,
        rows: Any = None,
        shuffle: bool = False,
        seed: int = 0,
    ) -> "tf.data.Dataset":
        """As `arrays`, read one image at a time: each element has "image", "label" and "row"."""
        from cxr_jax.data.tfds_view import labelled_images

        dataset, places = self._seen_by(model, image_size, focus, rows)
        return labelled_images(dataset, self.targets, places, seed if shuffle else None)

    def __repr__(self) -> str:
        summary = self._dataset.summary()
        if self._input.manifest:
            return dataclasses.replace(summary, origin="Data in memory").describe(name_source=False)
        return summary.describe()

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(repr(self))}</p>"


def load_data(
    data: Any,
    labels: Any = None,
    *,
    patients: Any = None,
    columns: Mapping[str, str] | None = None,
    keys: Keys | None = None,
    skip_bad: bool = False,
) -> Data:
    """Reads and checks a SOURCE, a DataFrame, or images with their `labels` and `patients`.

    `columns` names columns by role, as in {"path": "File"}. `keys` are config keys that say how the
    data is read, such as "data.root". With `skip_bad`, unreadable images are left out.
    """
    all_keys = merged_keys(columns, keys)
    return Data(input_of(data, all_keys, labels=labels, patients=patients, skip_bad=skip_bad))
