"""Decoded images as a TensorFlow Datasets set in the cache, streamed by tf.data.

Records are ArrayRecords, whose random access lets the order of an epoch be a pure function of the
seed, at any size of set, with no shuffle buffer.
"""

import contextlib
import dataclasses
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds

from cxr_jax.data.decode.levels import BadImage
from cxr_jax.data.prepared import reason_for
from cxr_jax.data.records import THUMBNAIL_SIZE, Facts, decode_records
from cxr_jax.files import read_json, write_json

with contextlib.suppress(RuntimeError):  # raised if the caller already uses TensorFlow
    tf.config.set_visible_devices([], "GPU")


class Radiographs(tfds.core.GeneratorBasedBuilder):
    """Grey images at one size. TFDS shuffles them, so each carries its row."""

    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, folder: Path, size: int, images: Iterator[np.ndarray] | None = None) -> None:
        self._size, self._images = size, images
        super().__init__(data_dir=folder, file_format="array_record")

    def _info(self) -> tfds.core.DatasetInfo:
        image = tfds.features.Tensor(
            shape=(self._size, self._size), dtype=np.uint8, encoding="bytes"
        )
        return tfds.core.DatasetInfo(
            builder=self, features=tfds.features.FeaturesDict({"row": np.int64, "image": image})
        )

    def _split_generators(
        self, dl_manager: object
    ) -> dict[str, Iterator[tuple[int, dict[str, object]]]]:
        return {"images": self._generate_examples()}

    def _generate_examples(self) -> Iterator[tuple[int, dict[str, object]]]:
        for row, image in enumerate(self._images or ()):
            yield row, {"row": row, "image": image}


def write_store(folder: Path, paths: Sequence[str], size: int) -> None:
    outcomes: list[dict[str, object] | str] = []
    thumbnails = bytearray()

    def images() -> Iterator[np.ndarray]:
        for path, record in zip(paths, decode_records(paths, size), strict=True):
            if isinstance(record, BadImage):
                outcomes.append(reason_for(record, path))
            else:
                outcomes.append(dataclasses.asdict(record.facts))
                thumbnails.extend(record.thumbnail.tobytes())
                yield record.image
        if not thumbnails:  # TFDS refuses an empty set, before the bad files could be listed
            yield np.zeros((size, size), np.uint8)

    builder = Radiographs(folder, size, images())
    tfds.disable_progress_bar()
    with contextlib.redirect_stdout(io.StringIO()):
        builder.download_and_prepare(
            download_config=tfds.download.DownloadConfig(try_download_gcs=False)
        )
    source = builder.as_data_source("images")
    rows = [
        int(example["row"])
        for start in range(0, len(source), 256)
        for example in source.__getitems__(range(start, min(start + 256, len(source))))
    ]
    np.save(folder / "positions.npy", np.argsort(rows))
    np.save(
        folder / "thumbnails.npy",
        np.frombuffer(thumbnails, np.uint8).reshape(-1, THUMBNAIL_SIZE, THUMBNAIL_SIZE),
    )
    write_json(folder / "outcomes.json", outcomes)


class TfdsStore:
    def __init__(self, folder: Path, size: int) -> None:
        self.outcomes: list[Facts | str] = [
            o if isinstance(o, str) else Facts(**o) for o in read_json(folder / "outcomes.json")
        ]
        self.thumbnails: np.ndarray = np.load(folder / "thumbnails.npy", mmap_mode="r")
        self._positions = np.load(folder / "positions.npy")
        self._source = Radiographs(folder, size).as_data_source("images")

    def _read(self, rows: np.ndarray) -> np.ndarray:
        examples = self._source.__getitems__(self._positions[rows.ravel()].tolist())
        images = np.stack([example["image"] for example in examples])
        return images.reshape(*rows.shape, *images.shape[1:])

    def stream(self, batches: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        def read(number: tf.Tensor) -> tf.Tensor:
            return tf.numpy_function(lambda n: self._read(batches[n]), [number], tf.uint8)

        options = tf.data.Options()
        # The tuner's thread can miss its stop signal, and closing then waits up to a minute for it.
        options.autotune.enabled = False
        dataset = tf.data.Dataset.range(len(batches)).map(read).prefetch(4)
        return dataset.with_options(options).as_numpy_iterator()
