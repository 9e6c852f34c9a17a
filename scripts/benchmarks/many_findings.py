"""Times `best` on a synthetic set as large as NIH's: python -m scripts.benchmarks.many_findings [ROWS].

The pictures are noise of 48 px, seen whole at 28 px. So the backbone costs little, while the
features, the labels and the table have their real sizes.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from cxr_jax.files import write_csv
from cxr_jax.tasks.finding_labels import write_findings

_ROWS = 112_000
_PREVALENCES = np.geomspace(0.002, 0.18, 14)
_IMAGES_PER_PATIENT = 3.6


def write_set(folder: Path, count: int) -> Path:
    rng = np.random.default_rng(0)
    names = np.array([f"Finding {letter}" for letter in "ABCDEFGHIJKLMN"])
    rows = []
    for number in range(count):
        present = rng.random(len(names)) < _PREVALENCES
        pixels = rng.integers(40, 200, (48, 48), np.uint8)
        pixels[3 * np.flatnonzero(present)] += 50  # a bright line for each finding
        Image.fromarray(pixels).save(folder / f"{number}.png", compress_level=0)
        patient = int(number / _IMAGES_PER_PATIENT)
        label = write_findings(names[present].tolist())
        rows.append([f"{number}.png", label, patient, 20 + patient % 60, "FM"[patient % 2]])
    write_csv(folder / "set.csv", ["path", "label", "patient", "age", "sex"], rows)
    return folder / "set.csv"


def main(count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "cxr_jax", "train", str(write_set(Path(folder), count))]
        command += ["--config.data.focus=whole", "--config.data.image_size=28"]
        command += [f"--workdir={folder}/run"]
        environment = {**os.environ, "CXR_JAX_CACHE": f"{folder}/cache"}
        start = time.perf_counter()
        process = subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)
        for line in process.stderr or ():
            print(f"{time.perf_counter() - start:5.0f} s  {line[:110].rstrip()}", flush=True)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit("Training failed.")
        seconds, processor = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
        gigabytes = usage.ru_maxrss * 1024 / 1e9
        print(f"{count} rows: {seconds:.0f} s ({processor:.0f} s of processor), {gigabytes:.2f} GB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else _ROWS)
