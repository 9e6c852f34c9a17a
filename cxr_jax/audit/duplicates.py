"""The pairs of images in a set that show the same radiograph."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cxr_jax.data.duplicates.matching import near_duplicates
from cxr_jax.data.prepared import PreparedSet
from cxr_jax.data.splits import equal_pairs
from cxr_jax.files import build_once, cache_folder, read_json, write_json

_MATCHER_VERSION = 1  # part of the cache key


class Duplicate(NamedTuple):
    first: int
    second: int
    exact: bool
    similarity: float


def duplicates_among(pictures: Sequence[str], thumbnails: np.ndarray) -> list[Duplicate]:
    exact = [Duplicate(a, b, True, 1.0) for a, b in equal_pairs(pictures)]
    # Exact copies would crowd the near ones out of the few candidates that each image has.
    rows = np.setdiff1d(np.arange(len(pictures)), [pair.second for pair in exact]).tolist()
    near = near_duplicates(thumbnails[rows] if exact else thumbnails)
    return exact + [
        Duplicate(rows[a], rows[b], False, round(similarity, 4))
        for (a, b), similarity in sorted(near.items())
    ]


def find_duplicates(data: PreparedSet) -> list[Duplicate]:
    pictures = [facts.picture for facts in data.facts]
    key = hashlib.sha256(repr((pictures, _MATCHER_VERSION)).encode()).hexdigest()[:24]
    path = build_once(
        cache_folder("duplicates") / f"{key}.json",
        lambda new: write_json(new, duplicates_among(pictures, data.thumbnails)),
    )
    return [Duplicate(*pair) for pair in read_json(path)]
