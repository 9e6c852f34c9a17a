"""How time and memory grow with a set's size.

Each stage runs in its own process, on small phantoms that are prepared at 150 px.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from cxr_jax import cli
from cxr_jax.data.loading import open_source
from cxr_jax.data.sources.phantom import CLASSES, make_phantom
from cxr_jax.papers.formats import Table
from cxr_jax.preprocess.preprocessing import Preprocessing
from cxr_jax.process import tune_process
from cxr_jax.training.batching import epoch_batches
from cxr_jax.training.feeding import view_feed
from scripts.benchmarks.racing import peak_memory

_STAGES = {"prepare": "Decode into the cache", "stream": "Stream one epoch", "predict": "Predict"}


def write_images(folder: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    bases = [make_phantom(CLASSES[n % 3], 0, n, shape=(96, 96)).image for n in range(300)]
    for label in CLASSES:
        (folder / label).mkdir(parents=True)
    for n in range(count):
        pixels = bases[n % 300] ^ rng.integers(0, 4, (96, 96), np.uint8)
        Image.fromarray(pixels).save(folder / CLASSES[n % 3] / f"{n}.png", compress_level=0)


def stage(name: str, source: str) -> None:
    if name == "predict":  # with the tests' tiny model, so that reading sets the pace
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        cli.main(["predict", "tests/fixtures/format1/export", source, "--plugin=tests/tiny.py"])
    tune_process()
    data = open_source(source, Preprocessing(150))
    if name == "stream":
        for _ in view_feed(data)(list(epoch_batches(np.arange(len(data)), 50, 0, 0))):
            pass


def _measured(name: str, folder: str) -> str:
    start = time.perf_counter()
    command = [sys.executable, "-m", "scripts.benchmarks.scaling", name, f"{folder}/images"]
    process = subprocess.Popen(command, env={**os.environ, "CXR_JAX_CACHE": f"{folder}/cache"})
    memory = peak_memory(process)
    return f"{time.perf_counter() - start:.0f} s, {memory:.2f} GB"


def table(counts: Sequence[int]) -> Table:
    rows = []
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            write_images(Path(folder, "images"), count)
            rows.append([f"{count:,}", *(_measured(name, folder) for name in _STAGES)])
    return Table(["Images", *_STAGES.values()], rows)


if __name__ == "__main__":
    stage(*sys.argv[1:])
