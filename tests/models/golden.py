"""What scripts/make_golden.py and the tests share: the input, the seeded weights and the digest."""

import zlib
from pathlib import Path

import numpy as np

GOLDEN = Path(__file__).parent.parent / "fixtures" / "golden.json"


def golden_input():
    """NHWC, with an odd and an even side. Pure noise would silence some ImageNet networks."""
    y, x, channel = np.indices((83, 108, 3))
    waves = np.sin(x * y / 400 + channel) * (np.hypot(y - 40, x - 50) < 35)
    noise = np.random.default_rng(0).random(waves.shape)
    return (0.7 * waves + 0.05 * noise).astype(np.float32)[None]


def seeded_tensor(name, shape):
    """Values for a PyTorch state dict that keep activations in range through a deep network."""
    uniform = np.random.default_rng(zlib.crc32(name.encode())).random(shape, np.float32) * 2 - 1
    if len(shape) > 1:
        return uniform * np.float32(np.sqrt(4.5 / np.prod(shape[1:])))
    return uniform * 0.1 + name.endswith(("weight", "running_var"))


def digest(features):
    """The shape, and 48 values from all over a feature map, half of them its largest."""
    flat = np.asarray(features).ravel()
    return {
        "shape": list(features.shape),
        "spread": flat[:: len(flat) // 24][:24].tolist(),
        "largest": np.sort(flat)[-24:].tolist(),
    }
