"""What scripts/make_dinov2_golden.py and the tests share: a tiny DINOv2, and its inputs."""

from pathlib import Path

import numpy as np

GOLDEN = Path(__file__).parent.parent / "fixtures" / "dinov2_golden.json"

TINY = {"width": 24, "depth": 2, "heads": 3, "patch_size": 4, "position_grid": 5}
# The stored positions as they are, shrunk, and stretched along one axis only.
SHAPES = {"native": (20, 20), "smaller": (12, 12), "oblong": (16, 36)}


def seeded_images(shape):
    return np.random.default_rng(0).standard_normal((2, *shape, 3), np.float32)
