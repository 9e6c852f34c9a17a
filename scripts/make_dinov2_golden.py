"""Stores small outputs of `transformers`' DINOv2, on seeded and on pinned weights, for the tests.

Run it as `python -m scripts.make_dinov2_golden`, with `torch` and `transformers`.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from transformers import Dinov2Config, Dinov2Model

from tests.models.dinov2_golden import GOLDEN, PRETRAINED_SHAPE, SHAPES, TINY, seeded_images
from tests.models.golden import digest, seeded_tensor


def seeded_model() -> tuple[Dinov2Model, dict[str, tuple[int, ...]]]:
    """The tiny model with seeded weights, and the shape of each tensor in its checkpoint."""
    config = Dinov2Config(
        hidden_size=TINY["width"],
        num_hidden_layers=TINY["depth"],
        num_attention_heads=TINY["heads"],
        patch_size=TINY["patch_size"],
        image_size=TINY["patch_size"] * TINY["position_grid"],
    )
    # Through a file, as a checkpoint's names need not be those of the model in memory.
    with tempfile.TemporaryDirectory() as folder:
        Dinov2Model(config).save_pretrained(folder)
        path = Path(folder, "model.safetensors")
        shapes = {name: value.shape for name, value in safetensors.numpy.load_file(path).items()}
        tensors = {name: seeded_tensor(name, shape) for name, shape in shapes.items()}
        safetensors.numpy.save_file(tensors, path, {"format": "pt"})
        return Dinov2Model.from_pretrained(folder).eval(), shapes


def feature_map(model: Dinov2Model, images: np.ndarray) -> np.ndarray:
    """Images (N, H, W, 3) to patch tokens (N, h, w, C)."""
    with torch.no_grad():
        tokens = model(torch.tensor(images).permute(0, 3, 1, 2)).last_hidden_state
    rows, columns = (side // model.config.patch_size for side in images.shape[1:3])
    return tokens[:, 1:].reshape(len(images), rows, columns, -1).numpy()


def main() -> None:
    model, shapes = seeded_model()
    golden: dict[str, object] = {"tensors": dict(sorted(shapes.items()))}
    for name, shape in SHAPES.items():
        golden[name] = digest(feature_map(model, seeded_images(shape)))
    for name in ("small", "base"):
        pretrained = Dinov2Model.from_pretrained(f"facebook/dinov2-{name}").eval()
        golden[name] = digest(feature_map(pretrained, seeded_images(PRETRAINED_SHAPE)))
    lines = [f"{json.dumps(name)}: {json.dumps(value)}" for name, value in golden.items()]
    GOLDEN.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
