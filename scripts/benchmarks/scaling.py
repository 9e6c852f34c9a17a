"""How time and memory grow with a set's size: python -m scripts.benchmarks.scaling COUNT [COUNT ...].

Each stage runs in its own process, on small phantoms that are prepared at 150 px.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from cxr_jax import cli
from cxr_jax.data.loading import open_source
from cxr_jax.data.sources.phantom import CLASSES, make_phantom
from cxr_jax.preprocess.preprocessing import Preprocessing
from cxr_jax.process import tune_process
from cxr_jax.training.batching import epoch_batches
from cxr_jax.training.feeding import view_feed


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


def main(counts: list[int]) -> None:
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            write_images(Path(folder, "images"), count)
            for name in ("prepare", "stream", "predict"):
                start = time.perf_counter()
                command = [
                    sys.executable,
                    "-m",
                    "scripts.benchmarks.scaling",
                    name,
                    f"{folder}/images",
                ]
                process = subprocess.Popen(
                    command, env={**os.environ, "CXR_JAX_CACHE": f"{folder}/cache"}
                )
                _, status, usage = os.wait4(process.pid, 0)
                if status:
                    sys.exit(f"{name} failed.")
                print(
                    f"{count} images, {name}: {time.perf_counter() - start:.1f} s, "
                    f"{usage.ru_maxrss * 1024 / 1e9:.2f} GB",
                    flush=True,
                )


if __name__ == "__main__":
    if sys.argv[1].isdigit():
        main(list(map(int, sys.argv[1:])))
    else:
        stage(*sys.argv[1:])
