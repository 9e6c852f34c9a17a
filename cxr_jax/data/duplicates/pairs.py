"""The pairs of images in a set that show the same radiograph."""

import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cxr_jax import cache
from cxr_jax.data.dataset import Dataset
from cxr_jax.data.duplicates.matching import near_duplicates
from cxr_jax.data.groups import equal_pairs

_MATCHER_VERSION = 2  # raise it when the same pictures would give other pairs


class Duplicate(NamedTuple):
    first: int
    second: int
    exact: bool
    similarity: float

    @property
    def rows(self) -> tuple[int, int]:
        return self.first, self.second


def duplicates_among(pictures: Sequence[str], thumbnails: np.ndarray) -> list[Duplicate]:
    exact = [Duplicate(first, second, True, 1.0) for first, second in equal_pairs(pictures)]
    # Exact copies would crowd the near ones out of the few candidates that each image has.
    rows = np.setdiff1d(np.arange(len(pictures)), [pair.second for pair in exact]).tolist()
    similarities = near_duplicates(thumbnails[rows] if exact else thumbnails)
    near = [
        Duplicate(rows[first], rows[second], False, round(similarity, 4))
        for (first, second), similarity in sorted(similarities.items())
    ]
    return exact + near


def find_duplicates(data: Dataset) -> list[Duplicate]:
    def compute() -> bytes:
        return json.dumps(duplicates_among(data.pictures, data.thumbnails)).encode()

    key = cache.make_key([facts.identity for facts in data.facts], _MATCHER_VERSION)
    return [Duplicate(*pair) for pair in json.loads(cache.remember("duplicates", key, compute))]
