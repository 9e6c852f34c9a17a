"""A plain pydicom loop: decode, window, round to 8 bits and resize."""

import numpy as np
import pydicom
from PIL import Image
from pydicom.pixels import apply_voi_lut

from scripts.benchmarks.worker import Task, Work, listed_files, serve


def decode(task: Task) -> Work:
    def read(path: str) -> np.ndarray:
        dataset = pydicom.dcmread(path)
        shown = apply_voi_lut(dataset.pixel_array, dataset)
        grey = (shown * (255 / (2**dataset.BitsStored - 1))).astype(np.uint8)
        return np.asarray(Image.fromarray(grey).resize((task.size, task.size), reducing_gap=2))

    return lambda: len(np.stack([read(path) for path in listed_files(task)]))


if __name__ == "__main__":
    serve({"decode": decode})
