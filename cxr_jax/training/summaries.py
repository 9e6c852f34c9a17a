"""What a backbone makes of every image in a set, computed once and kept in the cache."""

import functools
import hashlib
import logging
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from tqdm import tqdm

from cxr_jax.data.prepared import PreparedSet
from cxr_jax.data.records import DECODER_VERSION
from cxr_jax.files import build_once, cache_folder
from cxr_jax.models.heads import SCALING
from cxr_jax.models.network import Normalisation
from cxr_jax.ops import plain_ops
from cxr_jax.runs.streaming import images_at_once, in_batches

log = logging.getLogger(__name__)


class Summaries:
    """Each row depends on its own image alone, so all splits of a set share them without a leak."""

    def __init__(
        self, model: nn.Module, normalisation: Normalisation, data: PreparedSet, size: int
    ) -> None:
        self._data, self._size = data, size
        self._summarise = jax.jit(
            lambda variables, pixels: model.apply(
                variables, normalisation.apply(pixels / 255), train=False, method="summarise"
            )
        )
        self.rows: np.ndarray | None = None

    def _key(self, backbone: dict[str, Any]) -> str:
        """The program's own text is hashed, as a user's model may change under the same name."""
        with plain_ops():
            image = jax.ShapeDtypeStruct((1, self._size, self._size), np.uint8)
            program = self._summarise.lower(backbone, image).as_text()
        pictures = [facts.picture for facts in self._data.facts]
        machine = jax.__version__, jax.local_devices()[0].device_kind
        key = hashlib.sha256(repr((program, pictures, DECODER_VERSION, machine)).encode())
        for leaf in jax.tree.leaves(backbone):
            key.update(np.ascontiguousarray(leaf).data)
        return key.hexdigest()[:24]

    def _write(self, backbone: dict[str, Any], path: Path) -> None:
        count = len(self._data.examples)
        log.info("Computing the backbone's features of %d images, once.", count)
        rows = in_batches(
            functools.partial(self._summarise, jax.device_put(backbone)),
            zip(self._data.images(np.arange(count)), strict=True),
            images_at_once(self._size),
        )
        with path.open("wb") as stream:  # a memory map would crash on a full disk
            for n, row in enumerate(
                tqdm(rows, "Features", count, False, unit="image", disable=None)
            ):
                if not n:
                    header = {"descr": "<f4", "fortran_order": False, "shape": (count, *row.shape)}
                    np.lib.format.write_array_header_1_0(stream, header)
                stream.write(row.tobytes())

    def of(self, variables: dict[str, Any]) -> np.ndarray:
        """One row for each image, from the backbone's weights as the first call found them."""
        if self.rows is None:
            backbone = {
                name: {"backbone": jax.device_get(tree["backbone"])}
                for name, tree in variables.items()
                if "backbone" in tree
            }
            path = cache_folder("features") / f"{self._key(backbone)}.npy"
            self.rows = np.load(build_once(path, functools.partial(self._write, backbone)), "r")
        return self.rows

    def with_scaling(self, variables: dict[str, Any], train_rows: np.ndarray) -> dict[str, Any]:
        """`variables`, with a head that standardises its input set to these rows' moments."""
        summaries, blocks = (
            self.of(variables),
            np.array_split(train_rows, len(train_rows) // 256 + 1),
        )
        centre = sum(summaries[rows].sum(0, np.float64) for rows in blocks) / len(train_rows)
        squares = sum(np.square(summaries[rows] - centre).sum(0) for rows in blocks)
        spread = np.sqrt(squares / len(train_rows))
        spread += 0.1 * spread.mean() + 1e-6  # a channel that hardly fires stays quiet
        scaling = {"centre": centre, "spread": spread}
        return {
            **variables,
            SCALING: {"head": {k: np.array([v], np.float32) for k, v in scaling.items()}},
        }
