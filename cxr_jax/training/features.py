"""What a frozen backbone makes of each image, computed once and kept in the cache."""

import hashlib
import logging
from collections.abc import Iterator

import flax.linen as nn
import jax
import numpy as np
from tqdm import tqdm

from cxr_jax import cache
from cxr_jax.data.dataset import Dataset
from cxr_jax.inference.batches import compiled, images_at_once, in_batches, on_each_device
from cxr_jax.models.network import Variables
from cxr_jax.models.precision import in_precision
from cxr_jax.ops import plain_ops
from cxr_jax.preprocess.preprocessing import Preprocessing
from cxr_jax.training.feature_exchange import Exchange
from cxr_jax.training.feature_table import FeatureTable

log = logging.getLogger(__name__)


def part_of(variables: Variables, name: str) -> Variables:
    """The variables of the "backbone" or of the "head" alone, on the host."""
    return {
        collection: {name: jax.device_get(tree[name])}
        for collection, tree in variables.items()
        if name in tree
    }


class FeatureExtractor:
    """Each image's features depend on it alone, so all splits and sets share them without a leak."""

    def __init__(
        self,
        model: nn.Module,
        preprocessing: Preprocessing,
        variables: Variables,
        precision: str = "float32",
    ) -> None:
        def summarise(backbone: Variables, views: jax.Array) -> jax.Array:
            images = preprocessing.model_input(views)
            return model.apply(backbone, images, train=False, method="summarise")  # type: ignore[return-value]

        self._summarise = compiled(summarise)
        self._backbone = part_of(variables, "backbone")
        self._precision = precision
        self._batch_size = images_at_once(model, preprocessing.size)
        with plain_ops():
            view = jax.ShapeDtypeStruct((1, preprocessing.size, preprocessing.size), np.uint8)
            lowered = self._summarise.lower(self._backbone, view)
        self._shape = lowered.out_info.shape[1:]
        self._dtype = np.dtype(lowered.out_info.dtype)
        # The program's own text is hashed, as a user's model may change under the same name.
        digest = hashlib.sha256(lowered.as_text().encode())
        for leaf in jax.tree.leaves(self._backbone):
            digest.update(np.ascontiguousarray(leaf).data)
        machine = jax.__version__, jax.local_devices()[0].device_kind
        self._identity = digest.hexdigest(), preprocessing.view_settings, precision, machine

    def _compute(self, data: Dataset, rows: list[int]) -> Iterator[np.ndarray]:
        if not rows:
            return iter(())
        log.info("Computing the backbone's features of %d images, once.", len(rows))
        backbone = in_precision(self._backbone, self._precision)
        summarise = on_each_device(self._summarise, backbone)
        # One batch size for any number of images, as another could round differently.
        size = self._batch_size
        features = in_batches(summarise, zip(data.views(rows), strict=True), size, smallest=size)
        return iter(tqdm(features, "Features", len(rows), leave=False, unit="image", disable=None))

    def table(self, data: Dataset, *, with_other_hosts: bool = False) -> FeatureTable:
        """`with_other_hosts` shares the work, and must then be asked of the same data on each."""
        keys = [cache.make_key(facts.identity, self._identity) for facts in data.facts]
        table = FeatureTable((len(data), *self._shape), self._dtype)
        held = np.zeros(len(data), bool)
        for row, key in enumerate(keys):
            if content := cache.read("features", key):
                table.put(row, content)
                held[row] = True

        def store(row: int, features: np.ndarray) -> None:
            content = features.astype(self._dtype, copy=False).tobytes()
            table.put(row, content)
            if np.isfinite(features).all():
                cache.write("features", keys[row], content)

        exchange = Exchange.among_hosts(held) if with_other_hosts else Exchange.alone(held)
        own_rows = exchange.rows_to_compute()
        for row, features in zip(own_rows, self._compute(data, own_rows), strict=True):
            store(row, features)
        for row, features in exchange.from_other_hosts(table):
            store(row, features)
        cache.trim()
        return table
