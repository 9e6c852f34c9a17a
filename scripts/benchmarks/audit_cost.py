"""The audit's time after decoding, on SOURCE and on a set ten times its size.

The larger set's images are blends of three of SOURCE's: alike as chests are, but not duplicates.
"""

import dataclasses
import os
import sys
import tempfile
import time

import numpy as np

from cxr_jax.audit.measuring import measure
from cxr_jax.data.dataset import Dataset
from cxr_jax.data.loading import open_source


def enlarged(data: Dataset, times: int) -> Dataset:
    draws = np.random.default_rng(0).integers(
        0, len(data.examples), (3, times * len(data.examples))
    )
    return dataclasses.replace(
        data,
        examples=[
            dataclasses.replace(data.examples[row], patient=str(n))
            for n, row in enumerate(draws[0])
        ],
        facts=[
            dataclasses.replace(data.facts[row], picture=str(n)) for n, row in enumerate(draws[0])
        ],
        thumbnails=np.asarray(np.sum([data.thumbnails[rows] // 3 for rows in draws], 0, np.uint8)),
    )


if __name__ == "__main__":
    source = open_source(sys.argv[1], None)
    with tempfile.TemporaryDirectory() as os.environ["CXR_JAX_CACHE"]:  # no remembered duplicates
        for data in (source, enlarged(source, 10)):
            start = time.perf_counter()
            pairs = len(measure(data)["duplicates"]["pairs"])
            print(
                f"{len(data.examples)} images: {time.perf_counter() - start:.1f} s, {pairs} pairs",
                flush=True,
            )
