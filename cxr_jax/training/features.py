"""What a frozen backbone makes of each image, computed once and kept in the cache."""

import functools
import hashlib
import logging
from collections.abc import Iterator

import flax.linen as nn
import jax
import numpy as np
from tqdm import tqdm

from cxr_jax import cache
from cxr_jax.data.dataset import Dataset
from cxr_jax.inference.batches import compiled, images_at_once, in_batches
from cxr_jax.models.network import Variables
from cxr_jax.ops import plain_ops
from cxr_jax.preprocess.preprocessing import Preprocessing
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
        self, model: nn.Module, preprocessing: Preprocessing, variables: Variables
    ) -> None:
        def summarise(backbone: Variables, views: jax.Array) -> jax.Array:
            images = preprocessing.model_input(views)
            return model.apply(backbone, images, train=False, method="summarise")  # type: ignore[return-value]

        self._summarise = compiled(summarise)
        self._backbone = part_of(variables, "backbone")
        self._size = preprocessing.size
        with plain_ops():
            view = jax.ShapeDtypeStruct((1, self._size, self._size), np.uint8)
            lowered = self._summarise.lower(self._backbone, view)
        self._shape = lowered.out_info.shape[1:]
        self._dtype = np.dtype(lowered.out_info.dtype)
        # The program's own text is hashed, as a user's model may change under the same name.
        digest = hashlib.sha256(lowered.as_text().encode())
        for leaf in jax.tree.leaves(self._backbone):
            digest.update(np.ascontiguousarray(leaf).data)
        machine = jax.__version__, jax.local_devices()[0].device_kind
        self._identity = digest.hexdigest(), preprocessing.view_settings, machine

    def _compute(self, data: Dataset, rows: list[int]) -> Iterator[np.ndarray]:
        if rows:
            log.info("Computing the backbone's features of %d images, once.", len(rows))
        summarise = functools.partial(self._summarise, jax.device_put(self._backbone))
        # One batch size for any number of images, as another could round differently.
        size = images_at_once(self._size)
        features = in_batches(summarise, zip(data.views(rows), strict=True), size, smallest=size)
        return iter(tqdm(features, "Features", len(rows), leave=False, unit="image", disable=None))

    def table(self, data: Dataset) -> FeatureTable:
        keys = [cache.make_key(facts.identity, self._identity) for facts in data.facts]
        table = FeatureTable((len(data), *self._shape), self._dtype)
        missing = []
        for row, key in enumerate(keys):
            if content := cache.read("features", key):
                table.put(row, content)
            else:
                missing.append(row)
        for row, features in zip(missing, self._compute(data, missing), strict=True):
            content = features.astype(self._dtype).tobytes()
            table.put(row, content)
            if np.isfinite(features).all():
                cache.write("features", keys[row], content)
        cache.trim()
        return table
