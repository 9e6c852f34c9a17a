"""A data set as a TensorFlow Datasets builder, whose tf.data pipeline reads the one pixel store.

The builder writes no records of its own. Random access to the store lets the order of an epoch be
a pure function of the seed, at any size of set, with no shuffle buffer.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds

from cxr_jax.data.dataset import Dataset
from cxr_jax.files import cache_folder

with contextlib.suppress(RuntimeError):  # raised if the caller already uses TensorFlow
    tf.config.set_visible_devices([], "GPU")

_SPLIT = "images"
_BATCHES_AHEAD = 4


def _untuned() -> tf.data.Options:
    options = tf.data.Options()
    # The tuner's thread can miss its stop signal, and closing then waits up to a minute for it.
    options.autotune.enabled = False
    return options


def labelled_images(
    data: Dataset, targets: np.ndarray, rows: np.ndarray, seed: int | None
) -> tf.data.Dataset:
    """These rows one at a time, as a model takes them. With a `seed`, each pass has a new order."""
    preprocessing = data.store.preprocessing

    def read(row: np.int64) -> np.ndarray:
        return preprocessing.model_input(data.read(np.array([row])).astype(np.float32))[0]

    def element(row: tf.Tensor, label: tf.Tensor) -> dict[str, tf.Tensor]:
        image = tf.numpy_function(read, [row], tf.float32)
        shape = (preprocessing.size, preprocessing.size, 3)
        return {"image": tf.ensure_shape(image, shape), "label": label, "row": row}

    pairs = tf.data.Dataset.from_tensor_slices((rows, targets[rows].astype(np.int32)))
    if seed is not None:  # before the images are read, so that the buffer holds only numbers
        pairs = pairs.shuffle(max(len(rows), 1), seed=seed)
    return pairs.map(tf.autograph.experimental.do_not_convert(element)).with_options(_untuned())


class _LocalInfo(tfds.core.DatasetInfo):
    def initialize_from_bucket(self) -> None:
        """Does nothing. TFDS would ask its public bucket about the set."""


class Radiographs(tfds.core.DatasetBuilder):
    """Each element holds the views of one batch of rows."""

    VERSION = tfds.core.Version("2.0.0")

    def __init__(self, data: Dataset) -> None:
        self._data = data
        self._batches: Sequence[np.ndarray] = ()
        self._failure: Exception | None = None
        super().__init__(data_dir=cache_folder("tfds"))

    def _info(self) -> tfds.core.DatasetInfo:
        size = self._data.store.preprocessing.size
        image = tfds.features.Tensor(shape=(size, size), dtype=np.uint8)
        return _LocalInfo(builder=self, features=tfds.features.FeaturesDict({"image": image}))

    def _download_and_prepare(self, *_: Any, **__: Any) -> None:
        """Only makes the empty folder that TFDS looks for: the pixels are in the store."""
        self.data_path.mkdir(parents=True, exist_ok=True)

    def _as_dataset(self, *_: Any, **__: Any) -> tf.data.Dataset:
        batches = self._batches

        def read(number: np.int64) -> np.ndarray:
            try:
                return self._data.read(batches[int(number)])
            except Exception as error:
                self._failure = error  # TensorFlow would bury it in an error of its own
                raise

        def element(number: tf.Tensor) -> dict[str, tf.Tensor]:
            return {"image": tf.numpy_function(read, [number], tf.uint8)}

        numbers = tf.data.Dataset.range(len(batches))
        # AutoGraph has nothing to convert here, and would spend a moment finding that out.
        return numbers.map(tf.autograph.experimental.do_not_convert(element))

    def pipeline(self, batches: Sequence[np.ndarray]) -> tf.data.Dataset:
        self._batches = batches
        self._download_and_prepare()
        reading = tfds.ReadConfig(skip_prefetch=True, try_autocache=False)
        dataset = self.as_dataset(_SPLIT, read_config=reading)
        return dataset.prefetch(_BATCHES_AHEAD).with_options(_untuned())

    def stream(self, batches: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        """For each array of rows, uint8 (*rows.shape, size, size), read ahead."""
        try:
            for element in self.pipeline(batches).as_numpy_iterator():
                yield element["image"]
        except tf.errors.OpError:
            if self._failure:
                raise self._failure from None
            raise
