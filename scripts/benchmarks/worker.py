"""One contender's process: it sets a task up, then times it whenever the driver asks."""

import dataclasses
import json
import os
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from cxr_jax.process import keep_freed_memory

CLASSES = 3
PYRAMID_SIZES = {"pyramid_resnet": 256, "pyramid_wide": 320}
LUNG_MODEL, LUNG_SIZE, ADAPTER_RANK = "lung_dinov2_small", 308, 8  # as in `best` and `finetune`
QUICK_SIZE = 224
STEPS_IN_A_GPU_CALL = 16
_AT_LEAST_SECONDS = 0.7


@dataclasses.dataclass(frozen=True)
class Task:
    kind: str  # "epoch", "step", "infer", "files" or "decode"
    model: str = "attn_vgg16"
    size: int = 150
    batch: int = 12
    files: str = ""  # the folder of an epoch's images, or a file that lists images
    precision: str = "float32"
    compiled: bool = False


Work = Callable[[], int]  # does the work once, waits for it, and returns its number of images


def random_images(task: Task) -> np.ndarray:
    return np.random.default_rng(0).integers(0, 256, (task.batch, task.size, task.size), np.uint8)


def listed_files(task: Task) -> list[str]:
    return Path(task.files).read_text().splitlines()


def serve(setups: Mapping[str, Callable[[Task], Work]]) -> None:
    keep_freed_memory()
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # libraries print to stdout
    task = Task(**json.loads(sys.argv[1]))
    work = setups[task.kind](task)
    work()
    print("ready", file=replies)
    for _ in sys.stdin:
        images, start = 0, time.perf_counter()
        while (seconds := time.perf_counter() - start) < _AT_LEAST_SECONDS:
            images += work()
        print(images / seconds, file=replies)
