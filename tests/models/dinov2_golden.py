"""What scripts/make_dinov2_golden.py and the tests share: a tiny DINOv2, and its inputs."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from tests.models.golden import seeded_tensor

GOLDEN = Path(__file__).parent.parent / "fixtures" / "dinov2_golden.json"

TINY = {"width": 24, "depth": 2, "heads": 3, "patch_size": 4, "position_grid": 5}
# The stored positions as they are, shrunk, and stretched along one axis only.
SHAPES = {"native": (20, 20), "smaller": (12, 12), "oblong": (16, 36)}
PRETRAINED_SHAPE = (112, 154)


def seeded_images(shape):
    return np.random.default_rng(0).standard_normal((2, *shape, 3), np.float32)


CONFIG = {
    "model_type": "dinov2",
    "hidden_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 3,
    "patch_size": 4,
    "image_size": 20,
}
PROCESSOR = {
    "crop_size": {"height": 20, "width": 20},
    "size": {"shortest_edge": 26},
    "image_mean": [0.5307] * 3,
    "image_std": [0.2583] * 3,
}


def write_folder(path, config=CONFIG, processor=PROCESSOR, prefix="", dtype=np.float32):
    (path / "config.json").write_text(json.dumps(config))
    (path / "preprocessor_config.json").write_text(json.dumps(processor))
    tensors = {
        prefix + name: seeded_tensor(name, tuple(shape)).astype(dtype)
        for name, shape in json.loads(GOLDEN.read_text())["tensors"].items()
    }
    if prefix:
        tensors["classifier.bias"] = np.zeros(5, dtype)
    save_file(tensors, path / "model.safetensors")
    return path
