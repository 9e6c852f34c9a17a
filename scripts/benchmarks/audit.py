"""The audit's cost on a large synthetic set of findings. Its pictures are noise, and need no files.

The search for duplicates is left out: the split has made it already, and the cache holds it.
"""

import argparse
import resource
import time
from unittest import mock

import numpy as np

from cxr_jax.audit import measuring
from cxr_jax.data.dataset import Dataset
from cxr_jax.data.examples import Example
from cxr_jax.data.store import THUMBNAIL_SHAPE, Facts, PixelStore
from cxr_jax.preprocess.preprocessing import Preprocessing
from cxr_jax.tasks import task_for

_FINDINGS = tuple(f"finding {number:02}" for number in range(14))
_IMAGES_PER_PATIENT = 4


def synthetic_set(rows: int) -> Dataset:
    rng = np.random.default_rng(0)
    task = task_for([], _FINDINGS)
    present = rng.random((rows, len(_FINDINGS))) < np.geomspace(0.002, 0.18, len(_FINDINGS))
    examples, facts = [], []
    for row, target in enumerate(present):
        patient = row // _IMAGES_PER_PATIENT
        metadata = {
            "age": str(patient % 90),
            "sex": "FM"[patient % 2],
            "view": ("AP", "PA")[row % 2],
        }
        examples.append(Example(str(row), task.label_of(target), str(patient), metadata=metadata))
        width, height = rng.integers(2000, 3000, 2).tolist()
        facts.append(Facts(str(row), width, height, "PNG"))
    thumbnails = rng.integers(0, 256, (rows, *THUMBNAIL_SHAPE), np.uint8)
    store = PixelStore(Preprocessing(224))
    return Dataset("synthetic", "", examples, facts, thumbnails, store, findings=_FINDINGS)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.benchmarks.audit", description=__doc__)
    parser.add_argument("--rows", type=int, default=112_000)
    data = synthetic_set(parser.parse_args().rows)
    parts = np.where(np.arange(len(data)) // _IMAGES_PER_PATIENT % 10 < 3, "test", "train")
    for title, own_parts in (("A run's audit", parts), ("Five folds, without a run", None)):
        start = time.process_time()
        with mock.patch.object(measuring, "find_duplicates", return_value=[]):
            audit = measuring.measure(data, own_parts)
        seconds = time.process_time() - start
        gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        kinds = [finding["kind"] for finding in audit["findings"]]
        print(f"{title}: {seconds:.0f} CPU seconds, peak {gigabytes:.2f} GB, findings {kinds}")


if __name__ == "__main__":
    main()
